package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/eksdrill/eksdrill/reports"
)

// bench prints each ratio. A missed target is printed, and is no failure.
func bench(ctx context.Context, _ []string) error {
	var failures []error
	timed := func(program, name string, exitCode int, args ...string) result {
		ran, err := execute(ctx, program, "bench-"+name, args...)
		if err == nil && ran.exitCode != exitCode {
			err = fmt.Errorf("%s exited with %d", name, ran.exitCode)
		}
		failures = append(failures, err)
		return ran
	}
	compare := []string{"compare", "--baseline", "al2023", "--candidate", "al2023-v20240615"}
	timed(firstRelease, "warm-up", 0, "run", "healthy-join") // builds its programs, where they differ
	stall := timed(current, "stall", 0, "run", "duplicate-aws-auth/fix-only")
	crashLoop := timed(current, "crash-loop", 0, "run", "missing-ca/none")
	suiteBefore, suite := timed(firstRelease, "first-suite", 0, "run"), timed(current, "suite", 0, "run")
	compareBefore := timed(firstRelease, "first-compare", 1, compare...)
	compareNow := timed(current, "compare", 1, compare...)
	if err := errors.Join(failures...); err != nil {
		return err
	}

	fmt.Printf("On %d cores:\n\n| Ratio | Of | Measured | Target |\n|---|---|---|---|\n", runtime.NumCPU())
	row := func(what string, slow, fast float64, target int) {
		fmt.Printf("| %s | %s / %s | %.1fx | %dx |\n", what, reports.Duration(slow), reports.Duration(fast), slow/fast, target)
	}
	wait := func(ran result, target int) {
		trial := ran.record.Trials[0]
		row("Lab time over wall time, in the wait of `"+trial.Name()+"`", trial.WaitLabSeconds, trial.WaitWallSeconds, target)
	}
	row("The default `eksdrill run` at 59b5bbe, over now", suiteBefore.elapsed.Seconds(), suite.elapsed.Seconds(), 2)
	wait(stall, 300)
	wait(crashLoop, 25)
	row("The default `eksdrill compare` at 59b5bbe, over now", compareBefore.elapsed.Seconds(), compareNow.elapsed.Seconds(), 2)
	return nil
}
