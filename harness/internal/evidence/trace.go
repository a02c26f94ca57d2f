package evidence

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/eksdrill/eksdrill/internal/trace"
	"github.com/eksdrill/eksdrill/reports"
)

// A Place is a line of a script on the node.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Code is the line's text, if that was read.
	Code string `json:"code,omitempty"`
}

func (p Place) String() string {
	if p.File == "" {
		return ""
	}
	name := p.File
	if strings.HasPrefix(name, "/var/lib/cloud/instance/") {
		name = path.Base(name)
	}
	return strings.TrimSuffix(fmt.Sprintf("line %d of %s: %.160s", p.Line, name, p.Code), ": ")
}

// A Trace is what a lab's machine has noted of its user data.
type Trace struct {
	// Current is the last line that ran, and Visits how often it has.
	Current Place `json:"current,omitzero"`
	Visits  int   `json:"visits,omitempty"`
	// Failed is the last line that failed.
	Failed Place `json:"failed,omitzero"`
	// Lacks is the first thing asked for that a lab does not have, and LackedAt where.
	Lacks    string `json:"lacks,omitempty"`
	LackedAt Place  `json:"lackedAt,omitzero"`
	// Unchecked lists what was accepted without effect.
	Unchecked []string `json:"unchecked,omitempty"`
	// StoodIn lists the cluster's details for which the lab put its own.
	StoodIn []string `json:"stoodIn,omitempty"`

	visits map[Place]int
	said   map[string]bool
}

// Append takes in more lines of the file that package trace describes.
func (t *Trace) Append(lines string) {
	if t.visits == nil {
		t.visits, t.said = map[Place]int{}, map[string]bool{}
	}
	for line := range strings.Lines(lines) {
		kind, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		switch kind {
		case trace.Run:
			t.Current = placeOf(rest)
			t.visits[t.Current]++
			t.Visits = t.visits[t.Current]
		case trace.Fail:
			t.Failed = placeOf(rest)
		case trace.Lacks:
			if t.Lacks == "" {
				t.Lacks, t.LackedAt = rest, t.Current
			}
		case trace.Unchecked:
			t.Unchecked = addOnce(t.Unchecked, rest)
		case trace.StoodIn:
			t.StoodIn = addOnce(t.StoodIn, rest)
		case trace.Said:
			t.said[rest] = true
		}
	}
}

func placeOf(fields string) Place {
	file, rest, _ := strings.Cut(fields, "\t")
	number, _, _ := strings.Cut(rest, "\t")
	line, _ := strconv.Atoi(number)
	return Place{File: file, Line: line}
}

func addOnce(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// Credit marks the entries that a stand-in printed.
func (t *Trace) Credit(journal Journal) {
	for i, entry := range journal {
		if t.said[strings.TrimSpace(entry.Text)] {
			journal[i].Origin = reports.FromStandIn
		}
	}
}
