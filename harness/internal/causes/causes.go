// Package causes names the cause and the fix of a failed join, from what the real
// programs logged. Replay and the scenarios' failure messages share it.
package causes

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/eksdrill/eksdrill/reports"
)

//go:embed causes.yaml
var tableYAML []byte

// A Cause is a row of the table.
type Cause struct {
	ID     string          `json:"id"`
	Stages []reports.Stage `json:"stages"`
	// Match finds the evidence. Rows without one are chosen by ID.
	Match string `json:"match"`
	Cause string `json:"cause"`
	Fix   string `json:"fix"`
	// Lab marks a failure that may be the sealed lab's own, and so proves nothing.
	Lab bool `json:"lab"`
	// Certain marks one that stands whatever else the lab lacked.
	Certain bool `json:"certain"`
}

var table = sync.OnceValue(func() (rows []Cause) {
	if err := yaml.UnmarshalStrict(tableYAML, &rows); err != nil {
		panic(err) // embedded, and read by a test
	}
	return rows
})

// Named returns the row with the given ID.
func Named(id string) Cause {
	return table()[slices.IndexFunc(table(), func(c Cause) bool { return c.ID == id })]
}

// A Diagnosis is where a join stopped, and why.
type Diagnosis struct {
	Stage reports.Stage
	// Evidence is a line that a real program printed.
	Evidence string
	Cause
}

// Diagnose returns the first row for the stage that matches one of the lines,
// with the last such line. Failing that it returns the stage's last row, with no evidence.
func Diagnose(stage reports.Stage, lines []string) Diagnosis {
	found := Diagnosis{Stage: stage}
	for _, row := range table() {
		if row.Match == "" || !slices.Contains(row.Stages, stage) {
			continue
		}
		found.Cause = row
		pattern := regexp.MustCompile(row.Match)
		for _, line := range slices.Backward(lines) {
			if pattern.MatchString(line) {
				found.Evidence = line
				return found
			}
		}
	}
	return found
}

func (d Diagnosis) String() string {
	return fmt.Sprintf("stage: %s\nevidence: %s\ncause: %s\nfix: %s", d.Stage, d.Evidence, d.Cause.Cause, d.Fix)
}
