package replay

import (
	"fmt"
	"math"
	"strings"

	"github.com/eksdrill/eksdrill/harness/internal/diagnose"
	"github.com/eksdrill/eksdrill/reports"
)

// A Finding is what became of one node.
type Finding struct {
	Verdict diagnose.Verdict `json:"verdict"`
	// Stage is where the node stopped, or "" if it joined.
	Stage    reports.Stage `json:"stage"`
	Evidence string        `json:"evidence"`
	// Origin says who wrote the evidence.
	Origin reports.Origin `json:"origin,omitempty"`
	// Line is the line of user data that the evidence is about.
	Line     string `json:"line,omitempty"`
	Cause    string `json:"cause"`
	Fix      string `json:"fix"`
	NodeRole string `json:"nodeRole,omitempty"`
	// WatchedSeconds is how long the node was seen to serve, once its user data had ended.
	WatchedSeconds float64 `json:"watchedSeconds,omitempty"`
	// RestsOn lists what the lab's models decided or delayed for the node.
	RestsOn []string `json:"restsOn,omitempty"`
}

func findingOf(d diagnose.Diagnosis, role string) Finding {
	return Finding{
		Verdict: d.Verdict, Stage: d.Stage, Evidence: d.Shown().Text, Origin: d.Evidence.Origin, Line: d.Place.String(),
		Cause: d.Cause.Cause, Fix: d.Cause.Fix, NodeRole: role,
	}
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
	if r.WatchedSeconds >= 60 {
		headline += fmt.Sprintf(" (watched for %.0f minutes)", math.Floor(r.WatchedSeconds/60))
	}
	if r.Stage != "" {
		headline = "the node stops at stage " + string(r.Stage)
	}
	if r.Verdict == diagnose.Inconclusive {
		headline = "a lab cannot settle this"
	}
	fmt.Fprintf(&out, "%s: %s\n\n", strings.ToUpper(string(r.Verdict)), headline)
	for _, field := range [][2]string{
		{"evidence", r.Origin.Mark(r.Evidence)}, {"cause", r.Cause}, {"fix", r.Fix}, {"node role", r.NodeRole}, {"image", r.Image},
		{"modelled", strings.Join(r.RestsOn, "; ")},
	} {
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
