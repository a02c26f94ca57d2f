//go:build !linux

package local

import (
	"context"
	"errors"
	"os/exec"
)

var errNotLinux = errors.New("a lab needs Linux: run eksdrill in a Linux VM (Lima, Multipass, UTM), or use --backend eks; report and list work here")

// Check says what keeps this host from running a local lab, and how to mend it.
func Check(context.Context) error { return errNotLinux }

// Supervisor returns the command for lab.Start.
func Supervisor() (*exec.Cmd, error) { return nil, errNotLinux }

// Main does nothing here: no supervisor is ever started.
func Main(string) (bool, error) { return false, nil }
