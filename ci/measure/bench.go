package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/eksdrill/eksdrill/reports"
)

// bench prints the three ratios. A missed target is printed, and is no failure.
func bench(ctx context.Context, _ []string) error {
	var failures []error
	passing := func(name string, args ...string) (reports.Run, time.Duration) {
		record, elapsed, err := run(ctx, "bench-"+name, args...)
		if status, summary := record.Judge(); err == nil && status != reports.Pass {
			err = fmt.Errorf("%s: %s", name, summary)
		}
		failures = append(failures, err)
		return record, elapsed
	}
	passing("warm-up", "healthy-join", "--backend", "kind") // the first use derives the node image
	stall, _ := passing("stall", "duplicate-aws-auth/fix-only")
	suite, suiteTime := passing("suite")
	_, local := passing("local", "healthy-join")
	_, kind := passing("kind", "healthy-join", "--backend", "kind")
	if err := errors.Join(failures...); err != nil {
		return err
	}

	var labSeconds float64
	for _, trial := range suite.Trials {
		labSeconds += trial.LabSeconds
	}
	fmt.Printf("On %d cores:\n\n| Ratio | Of | Measured | Target |\n|---|---|---|---|\n", runtime.NumCPU())
	row := func(what string, slow, fast float64, target int) {
		fmt.Printf("| %s | %s / %s | %.1fx | %dx |\n", what, reports.Duration(slow), reports.Duration(fast), slow/fast, target)
	}
	row("Lab time over wall time, in the wait of `duplicate-aws-auth/fix-only`", stall.Trials[0].WaitLabSeconds, stall.Trials[0].WaitWallSeconds, 100)
	row("Summed lab time over elapsed time, for `eksdrill run`", labSeconds, suiteTime.Seconds(), 50)
	row("`healthy-join` from nothing, on kind over local", kind.Seconds(), local.Seconds(), 2)
	return nil
}
