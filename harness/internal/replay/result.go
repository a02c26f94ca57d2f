package replay

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eksdrill/eksdrill/harness/internal/causes"
	"github.com/eksdrill/eksdrill/reports"
)

// A Verdict says whether the files are fit for production.
type Verdict string

// The verdicts, from best to worst.
const (
	Healthy      Verdict = "healthy"
	Warning      Verdict = "warning" // it joined, by luck
	Inconclusive Verdict = "inconclusive"
	Broken       Verdict = "broken"
)

func (v Verdict) severity() int {
	return slices.Index([]Verdict{Healthy, Warning, Inconclusive, Broken}, v)
}

// A Finding is what became of one node.
type Finding struct {
	Verdict Verdict `json:"verdict"`
	// Stage is where the node stopped, or "" if it joined.
	Stage    reports.Stage `json:"stage"`
	Evidence string        `json:"evidence"`
	// Line is the line of user data that the evidence is about.
	Line     string `json:"line,omitempty"`
	Cause    string `json:"cause"`
	Fix      string `json:"fix"`
	NodeRole string `json:"nodeRole,omitempty"`
}

func newFinding(verdict Verdict, cause causes.Cause, evidence, line string) Finding {
	if line != "" && !strings.Contains(evidence, line) {
		evidence = strings.TrimSuffix(line+" → "+evidence, " → ")
	}
	return Finding{Verdict: verdict, Evidence: reports.Redact(evidence), Line: reports.Redact(line), Cause: cause.Cause, Fix: cause.Fix}
}

// A Result is the worst finding, and what the replay did not cover.
type Result struct {
	Finding
	Image      string   `json:"image"`
	Notes      []string `json:"notes,omitempty"`
	NotChecked []string `json:"notChecked"`
	// Roles holds each role's own finding, if several were tried.
	Roles []Finding `json:"roles,omitempty"`
}

func (r Result) String() string {
	var out strings.Builder
	headline := "the node joins and serves logs"
	if r.Stage != "" {
		headline = "the node stops at stage " + string(r.Stage)
	}
	if r.Verdict == Inconclusive {
		headline = "a lab cannot settle this"
	}
	fmt.Fprintf(&out, "%s: %s\n\n", strings.ToUpper(string(r.Verdict)), headline)
	for _, field := range [][2]string{{"evidence", r.Evidence}, {"cause", r.Cause}, {"fix", r.Fix}, {"node role", r.NodeRole}, {"image", r.Image}} {
		if field[1] != "" {
			fmt.Fprintf(&out, "  %-10s %s\n", field[0], field[1])
		}
	}
	list := func(title string, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(&out, "\n%s\n  - %s\n", title, strings.Join(items, "\n  - "))
		}
	}
	var roles []string
	for _, role := range r.Roles {
		roles = append(roles, strings.TrimSpace(fmt.Sprintf("%s: %s %s", role.NodeRole, role.Verdict, role.Stage)))
	}
	list("Roles", roles)
	list("Notes", r.Notes)
	list("Not checked", r.NotChecked)
	return out.String()
}
