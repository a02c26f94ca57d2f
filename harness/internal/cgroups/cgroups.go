// Package cgroups removes the cgroups that a lab's machines have made.
package cgroups

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Remove removes a cgroup and all below it. It allows for the moment that the
// kernel takes to release dead processes.
func Remove(dir string) error {
	err := removeTree(dir)
	for deadline := time.Now().Add(5 * time.Second); errors.Is(err, syscall.EBUSY) && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
		err = removeTree(dir)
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
	if err := syscall.Rmdir(dir); err != nil {
		return &fs.PathError{Op: "removing cgroup", Path: dir, Err: err}
	}
	return nil
}

// RemoveNamed removes each cgroup with the name in the version 2 hierarchy of a
// host that otherwise uses version 1. There a container engine makes no such
// cgroup for a container, and so removes none that the container has made.
func RemoveNamed(name string) error {
	return filepath.WalkDir("/sys/fs/cgroup/unified", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != name {
			return nil //nolint:nilerr // cgroups come and go, and most hosts have no such hierarchy
		}
		if err := Remove(path); err != nil {
			return err
		}
		return fs.SkipDir
	})
}
