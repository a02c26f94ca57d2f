package diagnose

import (
	_ "embed"
	"regexp"
	"slices"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/reports"
)

// Table is the text of the table of causes. No word in it is anyone's secret.
//
//go:embed causes.yaml
var Table string

// A Cause is a row of the table.
type Cause struct {
	ID string `json:"id"`
	// Match finds the cause in a program's line, at one of Stages. A row without
	// them is chosen by code, from the state of things.
	Stages []reports.Stage `json:"stages"`
	Match  string          `json:"match"`
	Cause  string          `json:"cause"`
	Fix    string          `json:"fix"`
	// MayBeTheLab marks a failure that a sealed lab can cause by itself.
	MayBeTheLab bool `json:"mayBeTheLab"`
	// Certain marks one that stands whatever else the lab lacked.
	Certain bool `json:"certain"`
	// NeverRan marks user data that was ignored, which is broken even if the node joins.
	NeverRan bool `json:"neverRan"`
	// OfUserData marks a cause that lies in a step of the user data.
	OfUserData bool `json:"ofUserData"`
	// Unfinished marks such a step that is still running.
	Unfinished bool `json:"unfinished"`
}

type row struct {
	Cause
	pattern *regexp.Regexp
}

var table = sync.OnceValue(func() (rows []row) {
	var causes []Cause
	if err := yaml.UnmarshalStrict([]byte(Table), &causes); err != nil {
		panic(err) // embedded, and read by a test
	}
	for _, cause := range causes {
		rows = append(rows, row{cause, regexp.MustCompile(cause.Match)})
	}
	return rows
})

// Named returns the row with an ID, which must exist.
func Named(id string) Cause {
	return table()[slices.IndexFunc(table(), func(r row) bool { return r.ID == id })].Cause
}

// match returns the stage's first row that matches one of the lines, with the last such line.
func match(stage reports.Stage, lines evidence.Journal) (Diagnosis, bool) {
	for _, row := range table() {
		if !slices.Contains(row.Stages, stage) {
			continue
		}
		for _, line := range slices.Backward(lines) {
			if row.pattern.MatchString(line.Text) {
				return Diagnosis{Verdict: Broken, Cause: row.Cause, Evidence: line.Line()}, true
			}
		}
	}
	return Diagnosis{}, false
}
