//go:build !linux

package clock

import (
	"context"
	"errors"
	"os/exec"
	"time"
)

// SelfCheck fails: no process's clock can be moved here.
func SelfCheck(context.Context, *exec.Cmd) error {
	return errors.New("the clock can be moved only on Linux")
}

// Filter is empty, as no machine runs here.
func Filter() []byte { return nil }

func pause(d time.Duration) { time.Sleep(d) }
