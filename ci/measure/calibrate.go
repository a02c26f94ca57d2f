package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/eksdrill/eksdrill/reports"
)

// A selection is what one `eksdrill run` is given. Its tag tells its trials from the others'.
type selection struct {
	tag  string
	args []string
}

func selections(names []string) []selection {
	all := []selection{{"", append([]string{"--label-filter", "!no-recovery && !extra"}, names...)}}
	if len(names) > 0 {
		return all
	}
	return append(all,
		selection{"watchdog-timer", []string{"pending-first-csr/none", "--image", "examples/images/watchdog-timer"}},
		selection{"watchdog-loop", []string{"pending-first-csr/none", "--image", "examples/images/watchdog-loop"}},
		selection{"watchdog.mime", []string{"pending-first-csr/none", "--user-data", "examples/user-data/watchdog.mime"}},
		selection{"crash-loop.mime", []string{"healthy-join", "--user-data", "ci/measure/crash-loop.mime", "--budget", "healthy-join/none=5m"}},
	)
}

// runAll runs the selections, so many at once, and returns their trials as one record.
func runAll(ctx context.Context, name string, chosen []selection, atOnce int, args ...string) (all reports.Run, err error) {
	records := make([]reports.Run, len(chosen))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, selection := range chosen {
		group.Go(func() (err error) {
			records[i], err = run(ctx, "calibrate-"+name+"/"+cmp.Or(selection.tag, "suite"), slices.Concat(selection.args, args)...)
			return err
		})
	}
	err = group.Wait()
	for i, record := range records {
		for _, trial := range record.Trials {
			if tag := chosen[i].tag; tag != "" {
				trial.Remedy += " with " + tag
			}
			all.Trials = append(all.Trials, trial)
		}
	}
	return all, err
}

// calibrate compares each trial that recovers with its run in real time: five
// fast-forwarded repeats on an idle host, and three with every core busy.
func calibrate(ctx context.Context, names []string) error {
	chosen := selections(names)
	// Trials in real time are mostly idle, so many can share the cores.
	truth, err := runAll(ctx, "real-time", chosen, len(chosen), "--realtime", "--parallel", "8")
	if err != nil {
		return err
	}
	idle, err := runAll(ctx, "idle", chosen, 1, "--trials", "5")
	if err != nil {
		return err
	}
	stop := busy(ctx)
	loaded, err := runAll(ctx, "busy", chosen, 1, "--trials", "3")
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
