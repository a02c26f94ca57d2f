//go:build slow

package slow

import (
	"strings"
	"testing"

	"github.com/eksdrill/eksdrill/e2e/program"
	"github.com/eksdrill/eksdrill/reports"
)

func TestNoScenarioReproducesWithoutItsFault(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{"healthy-join": true}
	for line := range strings.Lines(program.Run(t, 0, "list").Out()) {
		name, _, _ := strings.Cut(line, " ")
		scenario, _, isTrial := strings.Cut(name, "/")
		if !isTrial || seen[scenario] {
			continue
		}
		seen[scenario] = true
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run := program.Options{}.Start(t, "run", "--without-fault", "--nodes", "5", "--out", "out", name)
			if scenario == "address-change-during-csr" { // its approver breaks the node by itself
				run.Expect(1, "the symptom did not appear: expected a public address")
				return
			}
			trial := run.Expect(2).Record("out/run.json").Trials[0]
			missed := strings.Contains(trial.Detail, "the fault did not land") && strings.HasSuffix(trial.Detail, "the probe passes") || strings.Contains(trial.Detail, "did not come")
			if trial.Outcome != reports.Error || trial.Symptom != "" || !missed {
				t.Errorf("%s: %s\n%s", trial.Outcome, trial.Symptom, trial.Detail)
			}
		})
	}
	if len(seen) < 19 {
		t.Errorf("found only %v", seen)
	}
}
