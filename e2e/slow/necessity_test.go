//go:build slow

package slow

import (
	"flag"
	"strings"
	"testing"

	"github.com/eksdrill/eksdrill/e2e/program"
	"github.com/eksdrill/eksdrill/reports"
)

var everyTrial = flag.Bool("every-trial", false, "take the fault and the remedy out of every trial, and not only the headline ones")

// runWithout runs the trials that a label selects with a part left out, and returns them.
func runWithout(t *testing.T, part, labels string, code int) []reports.Trial {
	t.Helper()
	args, atLeast := []string{"run", "--without-" + part, "--nodes", "5", "--out", "out"}, 5
	if *everyTrial {
		args, atLeast = append(args, "--all"), 25
	} else {
		labels += " && headline"
	}
	trials := program.Options{}.Run(t, code, append(args, "--label-filter", labels)).Record("out/run.json").Trials
	if len(trials) < atLeast {
		t.Fatalf("only %d trials ran", len(trials))
	}
	return trials
}

func TestNoTrialPassesWithoutItsFault(t *testing.T) {
	t.Parallel()
	for _, trial := range runWithout(t, "fault", "!scenario:healthy-join && !scenario:address-change-during-csr", 2) {
		missed := strings.Contains(trial.Detail, "the fault did not land") || strings.Contains(trial.Detail, "did not come")
		if trial.Outcome != reports.Error || trial.Symptom != "" || !missed {
			t.Errorf("%s is %s: %s\n%s", trial.Name(), trial.Outcome, trial.Symptom, trial.Detail)
		}
	}
}

// Its approver breaks the node by itself, so without the fault it shows another symptom.
func TestNoTrialPassesWithoutItsNewAddress(t *testing.T) {
	t.Parallel()
	program.Run(t, 1, "run --without-fault address-change-during-csr", "2 findings", "expected a public address")
}

func TestNoTrialPassesWithoutItsRemedy(t *testing.T) {
	t.Parallel()
	for _, trial := range runWithout(t, "remedy", "!remedy:none", 1) {
		if status, why := trial.Judge(); status != reports.Finding || trial.Symptom == "" {
			t.Errorf("%s is %s: %s", trial.Name(), status, why)
		}
	}
}
