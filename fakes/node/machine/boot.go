//go:build linux

package machine

import (
	"context"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/eksdrill/eksdrill/fakes/node"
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
	m.BindReadOnly(rootDir+"/proc/sys", rootDir+"/proc/sys")
	coverKernelSettings(&m)
	m.Pivot(rootDir, "/mnt")
	m.Detach("/mnt")
	m.do("sharing /", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") })
	if m.Err != nil {
		return m.Err
	}
	const systemd = "/usr/lib/systemd/systemd"
	// While a job runs, such as user data, systemd keeps a timer for its progress
	// animation, which would hold the lab's clock at 1x. It has none when it is to
	// confirm each start on a console; and with no such console, the answer is yes.
	return unix.Exec(systemd, []string{systemd, "--confirm-spawn=/dev/no-console"}, []string{"container=eksdrill"})
}

// coverKernelSettings shows kubelet the values it insists on. The settings
// belong to the whole host, and kubelet would otherwise set them or give up.
func coverKernelSettings(m *Mounter) {
	for setting, value := range node.KubeletKernelSettings() {
		cover := filepath.Join(rootDir, "run", "sysctl-"+filepath.Base(setting))
		m.do("writing "+cover, func() error { return os.WriteFile(cover, []byte(value+"\n"), 0o644) })
		m.Bind(cover, filepath.Join(rootDir, "proc/sys", setting))
	}
}
