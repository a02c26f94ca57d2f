//go:build linux

package machine

import (
	"context"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/eksdrill/eksdrill/fakes/node"
)

// Boot mounts what a kernel and an initrd would, and becomes systemd. Its
// argument is the clock's filter, in hexadecimal, and its first extra file leads to the lab.
func Boot(_ context.Context, args []string) error {
	filter, err := hex.DecodeString(strings.Join(args, ""))
	if err != nil {
		return err
	}
	const labFD = 3
	unix.CloseOnExec(labFD)
	runtime.LockOSThread() // filters and the time namespace belong to the thread that becomes systemd
	const locked = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	var m Mounter
	m.Mount("proc", rootDir+"/proc", locked, "")
	m.Mount("sysfs", rootDir+"/sys", locked|unix.MS_RDONLY, "")
	m.Mount("cgroup2", rootDir+"/sys/fs/cgroup", locked, "")
	m.Mount("tmpfs", rootDir+"/run", 0, "mode=755")
	m.Bind("/dev/null", rootDir+"/run/systemd/journal/flushed") // so the journal outlasts a reboot
	m.Devices("/dev", rootDir+"/dev")
	m.Mount("devpts", rootDir+"/dev/pts", 0, "newinstance,ptmxmode=666")
	m.Mount("tmpfs", rootDir+"/dev/shm", 0, "")
	m.Bind("/dev/null", rootDir+"/dev/kmsg")
	guardKernel(&m, rootDir)
	newBootID(&m)
	m.Pivot(rootDir, "/mnt")
	m.Detach("/mnt")
	m.do("sharing /", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") })
	m.do("hiding the kernel's keyrings", hideKeyrings)
	var boot node.Boot
	m.do("starting the uptime", func() (err error) {
		boot, err = startUptime()
		return err
	})
	if len(filter) > 0 {
		m.do("joining the lab's clock", func() error { return joinClock(os.NewFile(labFD, "lab"), filter, boot) })
	}
	if m.Err != nil {
		return m.Err
	}
	const systemd = "/usr/lib/systemd/systemd"
	// While a job runs, such as user data, systemd keeps a timer for its progress
	// animation, which would cut the clock's steps to an eighth of a second. It has none when it is to
	// confirm each start on a console; and with no such console, the answer is yes.
	// In this form, a kernel's option, the setting outlasts a daemon-reload.
	return unix.Exec(systemd, []string{systemd, "systemd.confirm_spawn=/dev/no-console"}, []string{"container=eksdrill"})
}

// newBootID hides the host's, as the journal orders the entries of one boot by its uptime.
func newBootID(m *Mounter) {
	const cover = rootDir + "/run/boot-id"
	m.do("making a boot id", func() error {
		id, err := os.ReadFile("/proc/sys/kernel/random/uuid")
		return errors.Join(err, os.WriteFile(cover, id, 0o444))
	})
	m.Bind(cover, rootDir+"/proc/sys/kernel/random/boot_id")
}

// GuardKernel keeps a container that is no machine from changing the host's sysctls.
func GuardKernel(context.Context, []string) error {
	var m Mounter
	guardKernel(&m, "/")
	return m.Err
}

// guardKernel makes sysctls read-only, as most belong to the whole host. It shows
// kubelet the values that it insists on, which it would otherwise set or exit over.
func guardKernel(m *Mounter, root string) {
	settings := filepath.Join(root, "proc/sys")
	m.BindReadOnly(settings, settings)
	for setting, value := range map[string]string{
		"vm/overcommit_memory":      "1",
		"vm/panic_on_oom":           "0",
		"kernel/panic":              "10",
		"kernel/panic_on_oops":      "1",
		"kernel/keys/root_maxkeys":  "1000000",
		"kernel/keys/root_maxbytes": "25000000",
	} {
		cover := filepath.Join(root, "run", "sysctl-"+filepath.Base(setting))
		m.do("writing "+cover, func() error { return os.WriteFile(cover, []byte(value+"\n"), 0o644) })
		m.Bind(cover, filepath.Join(settings, setting))
	}
}
