// Command measure produces the figures in docs/figures.md: `measure bench`,
// `measure calibrate` and `measure soak`. It runs the eksdrill that is beside it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"time"

	"github.com/eksdrill/eksdrill/reports"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := errors.New("usage: measure bench|calibrate|soak")
	if len(os.Args) > 1 {
		if measure, known := map[string]func(context.Context, []string) error{"bench": bench, "calibrate": calibrate, "soak": soak}[os.Args[1]]; known {
			err = measure(ctx, os.Args[2:])
		}
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "measure:", err)
		os.Exit(1)
	}
}

// run runs `eksdrill run`, and keeps its results under eksdrill-results by name.
// Whether the trials went as expected is for the caller to read in the record.
func run(ctx context.Context, name string, args ...string) (record reports.Run, elapsed time.Duration, err error) {
	self, err := os.Executable()
	if err != nil {
		return record, 0, err
	}
	out := filepath.Join("eksdrill-results", name)
	command := exec.CommandContext(ctx, filepath.Join(filepath.Dir(self), "eksdrill"), append([]string{"run", "--out", out, "--force"}, args...)...)
	command.Stderr = os.Stderr
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	began := time.Now()
	failed := command.Run()
	elapsed = time.Since(began)
	if record, err = reports.Load(filepath.Join(out, "run.json")); err != nil || record.Started.Before(began) || record.Incomplete {
		return record, 0, errors.Join(errors.New(name+" did not finish"), failed, err)
	}
	return record, elapsed, nil
}

// busy keeps every core at work until stop is called.
func busy(ctx context.Context) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	for range runtime.NumCPU() {
		go func() {
			for ctx.Err() == nil { // the work is the point
			}
		}()
	}
	return stop
}
