package local

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const cgroupPrefix = "eksdrill-"

// A cgroup is locked for as long as its keeper lives.
type cgroup struct{ *os.File }

// ownCgroup is the folder of this process's cgroup, in version 2.
func ownCgroup() (string, error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	_, path, found := strings.Cut("\n"+string(memberships), "\n0::")
	path, _, _ = strings.Cut(path, "\n")
	for _, mount := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		var stat unix.Statfs_t
		if found && unix.Statfs(mount, &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC {
			return filepath.Join(mount, path), nil
		}
	}
	return "", errors.New("cgroup v2 is not mounted: run `sudo mkdir -p /sys/fs/cgroup/unified && sudo mount -t cgroup2 none /sys/fs/cgroup/unified`")
}

// newCgroup makes a cgroup below this process's own, and removes any that a
// killed keeper has left beside it.
func newCgroup() (cgroup, error) {
	parent, err := ownCgroup()
	if err != nil {
		return cgroup{}, err
	}
	guard, err := lockCgroup(parent, unix.LOCK_EX)
	if err != nil {
		return cgroup{}, err
	}
	defer guard.Close()
	siblings, _ := os.ReadDir(parent)
	for _, sibling := range siblings {
		if !strings.HasPrefix(sibling.Name(), cgroupPrefix) {
			continue
		}
		if stale, err := lockCgroup(filepath.Join(parent, sibling.Name()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			_ = removeTree(stale.Name()) // one that still has processes is left for next time
			_ = stale.Close()
		}
	}
	dir, err := os.MkdirTemp(parent, cgroupPrefix)
	if err != nil {
		return cgroup{}, fmt.Errorf("making a cgroup: %w", err)
	}
	return lockCgroup(dir, unix.LOCK_EX)
}

func lockCgroup(dir string, how int) (cgroup, error) {
	file, err := os.Open(dir)
	if err != nil {
		return cgroup{}, err
	}
	if err := unix.Flock(int(file.Fd()), how); err != nil {
		return cgroup{}, errors.Join(err, file.Close())
	}
	return cgroup{file}, nil
}

func (c cgroup) giveTo(id int) error {
	return errors.Join(os.Chown(c.Name(), id, id), os.Chown(filepath.Join(c.Name(), "cgroup.procs"), id, id))
}

// remove allows for the moment that the kernel takes to release dead processes.
func (c cgroup) remove() error {
	defer c.Close()
	err := removeTree(c.Name())
	for deadline := time.Now().Add(5 * time.Second); errors.Is(err, unix.EBUSY) && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
		err = removeTree(c.Name())
	}
	return err
}

// removeTree removes folders only: a cgroup's files go with it.
func removeTree(dir string) error {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			if err := removeTree(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	if err := unix.Rmdir(dir); err != nil {
		return fmt.Errorf("removing cgroup %s: %w", dir, err)
	}
	return nil
}
