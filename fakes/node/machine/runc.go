//go:build linux

package machine

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// Runc runs the real runc, its first argument, after taking out of the
// container's specification what a namespace with one user cannot give:
// other groups, cgroup limits and a seccomp profile.
func Runc(_ context.Context, args []string) error {
	for i, arg := range args[:len(args)-1] {
		var err error
		switch arg {
		case "--bundle":
			err = editJSON(filepath.Join(args[i+1], "config.json"), func(spec *specs.Spec) {
				spec.Process.User.AdditionalGids = nil
				spec.Linux.Resources, spec.Linux.Seccomp = nil, nil
				for i := range spec.Mounts {
					spec.Mounts[i].Options = slices.DeleteFunc(spec.Mounts[i].Options, func(option string) bool { return option == "gid=5" })
				}
			})
		case "--process":
			err = editJSON(args[i+1], func(process *specs.Process) { process.User.AdditionalGids = nil })
		}
		if err != nil {
			return err
		}
	}
	return unix.Exec(args[0], args, os.Environ())
}

func editJSON[T any](path string, edit func(*T)) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var value T
	if err := json.Unmarshal(content, &value); err != nil {
		return err
	}
	edit(&value)
	if content, err = json.Marshal(value); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}
