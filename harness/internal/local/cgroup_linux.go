package local

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/eksdrill/eksdrill/harness/internal/cgroups"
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
			_ = cgroups.Remove(stale.Name()) // one that still has processes is left for next time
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

func (c cgroup) remove() error { return errors.Join(cgroups.Remove(c.Name()), c.Close()) }
