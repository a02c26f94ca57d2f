//go:build linux

package machine

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A Mounter carries out mount steps in order, and keeps the first error. Targets
// are created as needed.
type Mounter struct{ Err error }

func (m *Mounter) do(what string, step func() error) {
	if m.Err != nil {
		return
	}
	if err := step(); err != nil {
		m.Err = fmt.Errorf("%s: %w", what, err)
	}
}

// MakePrivate keeps every later step from showing outside this mount namespace.
func (m *Mounter) MakePrivate() {
	m.do("making mounts private", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") })
}

// Mount mounts a new file system of the given kind.
func (m *Mounter) Mount(kind, target string, flags uintptr, options string) {
	m.do("mounting "+kind+" on "+target, func() error {
		if err := os.MkdirAll(target, 0o755); err != nil {
			return err
		}
		return unix.Mount(kind, target, kind, flags, options)
	})
}

// Bind shows a file or a folder, with the mounts under it, at target.
func (m *Mounter) Bind(source, target string) {
	m.do("binding "+source, func() error {
		if err := makeMountPoint(source, target); err != nil {
			return err
		}
		return unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
	})
}

// BindReadOnly is Bind, with nothing under target writable.
func (m *Mounter) BindReadOnly(source, target string) {
	m.Bind(source, target)
	m.do("making "+target+" read-only", func() error {
		return unix.MountSetattr(unix.AT_FDCWD, target, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	})
}

// Devices makes a /dev at target that holds only the harmless devices of source.
func (m *Mounter) Devices(source, target string) {
	m.Mount("tmpfs", target, 0, "mode=755")
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		m.Bind(filepath.Join(source, name), filepath.Join(target, name))
	}
	m.Link("pts/ptmx", target+"/ptmx")
	m.Link("/proc/self/fd", target+"/fd")
	for fd, name := range []string{"stdin", "stdout", "stderr"} {
		m.Link(fmt.Sprintf("/proc/self/fd/%d", fd), filepath.Join(target, name))
	}
}

// Link makes a symbolic link at path.
func (m *Mounter) Link(target, path string) {
	m.do("linking "+path, func() error { return os.Symlink(target, path) })
}

// Pivot makes root the root, and leaves the old one at old inside it.
func (m *Mounter) Pivot(root, old string) {
	m.do("entering "+root, func() error {
		if err := os.MkdirAll(root+old, 0o755); err != nil {
			return err
		}
		if err := unix.PivotRoot(root, root+old); err != nil {
			return err
		}
		return os.Chdir("/")
	})
}

// Detach takes a mount and all under it out of sight.
func (m *Mounter) Detach(target string) {
	m.do("detaching "+target, func() error { return unix.Unmount(target, unix.MNT_DETACH) })
}

func makeMountPoint(source, target string) error {
	if _, err := os.Stat(target); err == nil {
		return nil
	}
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return os.MkdirAll(target, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	return os.WriteFile(target, nil, 0o644)
}
