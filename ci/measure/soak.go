package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/eksdrill/eksdrill/reports"
)

// Together 59, the fewest clean trials that show a rate of 95% with 95% confidence.
const idleTrials, busyTrials = "52", "7"

// soak runs the headline failures over and over, and names every miss.
func soak(ctx context.Context, args []string) error {
	selection := append([]string{"--label-filter", "headline"}, args...)
	idle, err := run(ctx, "soak-idle", append(selection, "--trials", idleTrials)...)
	if err != nil {
		return err
	}
	stop := busy(ctx)
	loaded, err := run(ctx, "soak-busy", append(selection, "--trials", busyTrials)...)
	if stop(); err != nil {
		return err
	}

	times, runs, misses := map[string][]float64{}, map[string]int{}, 0
	for _, trial := range slices.Concat(idle.Trials, loaded.Trials) {
		runs[trial.Name()]++
		if status, why := trial.Judge(); status == reports.Pass && trial.Outcome == reports.Recovered {
			times[trial.Name()] = append(times[trial.Name()], *trial.RecoverySeconds)
		} else {
			misses++
			fmt.Printf("%s: %s: %s\nLogs: %s\n\n", trial.Name(), trial.Outcome, why, trial.Logs)
		}
	}
	fmt.Println("| Trial | Reproduced, and recovered in budget | Median | Slowest |\n|---|---|---|---|")
	for _, name := range slices.Sorted(maps.Keys(times)) {
		sorted := slices.Sorted(slices.Values(times[name]))
		fmt.Printf("| `%s` | %d of %d | %.1f s | %.1f s |\n", name, len(sorted), runs[name], sorted[len(sorted)/2], sorted[len(sorted)-1])
	}
	if misses > 0 {
		return fmt.Errorf("%d trials missed", misses)
	}
	return nil
}
