//go:build linux

package machine

import (
	"context"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Boot mounts what a kernel and an initrd would, and becomes systemd.
func Boot(context.Context, []string) error {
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
	m.Pivot(rootDir, "/mnt")
	m.Detach("/mnt")
	m.do("sharing /", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") })
	m.do("hiding the kernel's keyrings", hideKeyrings)
	if m.Err != nil {
		return m.Err
	}
	const systemd = "/usr/lib/systemd/systemd"
	// While a job runs, such as user data, systemd keeps a timer for its progress
	// animation, which would hold the lab's clock at 1x. It has none when it is to
	// confirm each start on a console; and with no such console, the answer is yes.
	// In this form, a kernel's option, the setting outlasts a daemon-reload.
	return unix.Exec(systemd, []string{systemd, "systemd.confirm_spawn=/dev/no-console"}, []string{"container=eksdrill"})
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
