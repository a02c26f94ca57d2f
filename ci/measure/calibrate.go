package main

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/eksdrill/eksdrill/reports"
)

// calibrate compares each trial that recovers with its run in real time: five
// fast-forwarded repeats on an idle host, and three with every core busy.
func calibrate(ctx context.Context, names []string) error {
	selection := append([]string{"--label-filter", "!no-recovery && !extra"}, names...)
	// Trials in real time are mostly idle, so many can share the cores.
	truth, _, err := run(ctx, "calibrate-real-time", append(selection, "--realtime", "--parallel", "8")...)
	if err != nil {
		return err
	}
	idle, _, err := run(ctx, "calibrate-idle", append(selection, "--trials", "5")...)
	if err != nil {
		return err
	}
	stop := busy(ctx)
	loaded, _, err := run(ctx, "calibrate-busy", append(selection, "--trials", "3")...)
	if stop(); err != nil {
		return err
	}

	fmt.Println("| Trial | Real time | Fast-forwarded | With the cores busy | Allowed | Same CSRs and Ready |\n|---|---|---|---|---|---|")
	disagreements := 0
	for _, reference := range truth.Trials {
		want := seconds(reference)
		allowed, same, repeats := max(0.02*want, 5), 0, 0
		spread := func(record reports.Run) string {
			var times []float64
			for _, trial := range record.Trials {
				if trial.Name() != reference.Name() {
					continue
				}
				times, repeats = append(times, seconds(trial)), repeats+1
				alike := history(trial) == history(reference)
				if alike {
					same++
				}
				if agrees := math.Abs(seconds(trial)-want) <= allowed; !alike || !agrees {
					disagreements++
				}
			}
			return fmt.Sprintf("%.1f to %.1f s", slices.Min(times), slices.Max(times))
		}
		onIdle, onBusy := spread(idle), spread(loaded)
		fmt.Printf("| `%s` | %.1f s | %s | %s | ±%.0f s | %d of %d |\n", reference.Name(), want, onIdle, onBusy, allowed, same, repeats)
	}
	if disagreements > 0 {
		return fmt.Errorf("%d repeats disagree with real time", disagreements)
	}
	return nil
}

// seconds is not a number for a trial that did not recover, and so agrees with nothing.
func seconds(trial reports.Trial) float64 {
	if trial.RecoverySeconds == nil {
		return math.NaN()
	}
	return *trial.RecoverySeconds
}

var instanceID = regexp.MustCompile(`i-[0-9a-f]{17}`)

// history is each node's CSRs and Ready transitions, without times or random names.
func history(trial reports.Trial) (text string) {
	for _, node := range trial.Nodes {
		for _, csr := range node.CSRs {
			text += fmt.Sprintln(instanceID.ReplaceAllString(csr.Requester, "i-"), csr.State)
		}
		text += fmt.Sprintln(node.Ready)
	}
	return text
}
