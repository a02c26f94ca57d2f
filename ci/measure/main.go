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

// The builds of eksdrill that the Makefile puts beside this program.
const current, firstRelease = "eksdrill", "eksdrill-59b5bbe"

type result struct {
	record   reports.Run
	exitCode int
	elapsed  time.Duration
}

// execute runs a build of eksdrill, and keeps its results under eksdrill-results by name.
// Whether the trials went as expected is for the caller to judge.
func execute(ctx context.Context, program, name string, args ...string) (result, error) {
	self, err := os.Executable()
	if err != nil {
		return result{}, err
	}
	out := filepath.Join("eksdrill-results", name)
	command := exec.CommandContext(ctx, filepath.Join(filepath.Dir(self), program), append(args, "--out", out, "--force")...)
	command.Stderr = os.Stderr
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	began := time.Now()
	failed := command.Run()
	ran := result{exitCode: command.ProcessState.ExitCode(), elapsed: time.Since(began)}
	record := "run.json"
	if args[0] == "compare" {
		record = "candidate.json"
	}
	ran.record, err = reports.Load(filepath.Join(out, record))
	if err != nil || ran.record.Started.Before(began) || ran.record.Incomplete {
		return ran, errors.Join(errors.New(name+" did not finish"), failed, err)
	}
	return ran, nil
}

// run returns the record of `eksdrill run`.
func run(ctx context.Context, name string, args ...string) (reports.Run, error) {
	ran, err := execute(ctx, current, name, append([]string{"run"}, args...)...)
	return ran.record, err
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
