package reports

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Report is a Run or a Comparison.
type Report interface {
	overview() overview
	cases() []junitCase
}

// An overview is what every rendering shows, as plain text.
type overview struct {
	// Scope comes first, so that nobody reads more into Verdict than it holds.
	Scope, Verdict, Summary string
	Title                   string
	Header                  []string
	Rows                    []overviewRow
	Problems                []problem
	Notes                   []string
	Differences             []Difference
	NotChecked              []string
	Command                 string
	// Real and Modelled list the parts that the trials ran on.
	Real, Modelled []string
	// Sides names the runs: one, or the baseline and the candidate.
	Sides []string
	Runs  []Run
}

type overviewRow struct {
	Class string
	Cells []string
}

type problem struct{ Title, Text string }

// maxListed keeps a summary of thousands of trials readable.
const maxListed = 40

// overviewOf adds what a run and a comparison have in common.
func overviewOf(report Report) overview {
	view := report.overview()
	var all []Trial
	for _, run := range view.Runs {
		all = append(all, run.Trials...)
	}
	view.Real = distinct(all, func(t Trial) []string { return t.Real })
	view.Modelled = distinct(all, func(t Trial) []string { return t.Modelled })
	return view
}

func notChecked(trials []Trial) []string {
	return distinct(trials, func(t Trial) (checks []string) {
		for _, check := range t.NotChecked {
			checks = append(checks, t.Name()+": "+check)
		}
		return checks
	})
}

func (r Run) overview() overview {
	status, summary := r.Judge()
	view := overview{
		Title: "eksdrill run", Scope: scope(r), Verdict: string(status), Summary: summary + ".", Command: r.Command,
		Header: []string{"Trial", "Image", "Outcome", "Recovery", "Budget", "Status", "Symptom"},
		Sides:  []string{""}, Runs: []Run{r}, Notes: notes(r.Trials), NotChecked: notChecked(r.Trials),
	}
	names, groups := groupByName(r.Trials)
	for _, name := range names {
		view.Rows = append(view.Rows, summarize(groups[name][0])...)
	}
	for _, trial := range r.Trials {
		if status, why := trial.Judge(); status != Pass && len(view.Problems) < maxListed {
			if status == Finding {
				why = strings.Join(append([]string{why}, modelLines(trial.restsOn())...), "\n")
			}
			if trial.Logs != "" {
				why += "\nLogs: " + trial.Logs
			}
			view.Problems = append(view.Problems, problem{fmt.Sprintf("%s: %s", trial.Name(), status), why})
		}
	}
	return view
}

// summarize makes a row of the repeats that ended alike, and shows their slowest.
func summarize(trials []Trial) []overviewRow {
	var keys []string
	alike := map[string][]Trial{}
	for _, trial := range trials {
		status, _ := trial.Judge()
		key := trial.Image + string(trial.Outcome) + string(status)
		if alike[key] == nil {
			keys = append(keys, key)
		}
		alike[key] = append(alike[key], trial)
	}
	var rows []overviewRow
	for _, key := range keys {
		slowest := slices.MaxFunc(alike[key], func(a, b Trial) int {
			return int(1000 * (a.outOfService(a.DeadlineSeconds) - b.outOfService(b.DeadlineSeconds)))
		})
		status, _ := slowest.Judge()
		outcome, recovery := string(slowest.Outcome), slowest.Recovery()
		if len(trials) > 1 {
			outcome += fmt.Sprintf(" %d/%d", len(alike[key]), len(trials))
			if slowest.Outcome == Recovered {
				recovery = "up to " + recovery
			}
		}
		symptom := slowest.SymptomOrigin.Mark(gist(slowest.Symptom))
		cells := []string{slowest.Name(), slowest.Image, outcome, recovery, slowest.Expected.Describe(), string(status), symptom}
		rows = append(rows, overviewRow{string(status), cells})
	}
	return rows
}

// errorField is the error in a structured log line, up to any aside or XML.
var errorField = regexp.MustCompile(` err(?:or)?="((?:[^"\\]|\\.)*?)(?:"| \(possibly |: <)`)

// gist keeps the end of a long error, which is where Go puts the cause.
func gist(symptom string) string {
	const width = 71
	cause := symptom
	if field := errorField.FindStringSubmatch(symptom); field != nil {
		cause = strings.ReplaceAll(field[1], `\"`, `"`)
	}
	words := strings.Fields(cause)
	start, length := len(words), -1
	for start > 0 && length+1+len(words[start-1]) <= width && !strings.HasSuffix(words[start-1], `":`) {
		start--
		length += 1 + len(words[start])
	}
	if start == 0 && cause == symptom {
		return symptom
	}
	return "… " + strings.Join(words[start:], " ")
}

func notes(trials []Trial) []string {
	found := distinct(trials, func(t Trial) []string {
		var notes []string
		if t.ModelInput != "" && t.Outcome == Recovered {
			notes = append(notes, "Set by a model, and no measurement of EKS: "+t.ModelInput)
		}
		if t.WatchedSeconds >= 60 {
			notes = append(notes, t.Name()+": "+t.watchNote())
		}
		if _, reason, fellBack := strings.Cut(t.Clock, ": "); fellBack {
			notes = append(notes, "The lab ran in real time: "+reason)
		}
		for _, note := range t.Notes {
			notes = append(notes, t.Name()+": "+note)
		}
		for _, setting := range t.Replaced {
			notes = append(notes, "Replaced: "+setting)
		}
		return notes
	})
	return found[:min(len(found), maxListed)]
}

func (c Comparison) overview() overview {
	view := overview{
		Title: c.Baseline + " → " + c.Candidate, Scope: c.Scope, Verdict: string(c.Verdict), Summary: c.Summary, Command: c.runs[1].Command,
		Header:      []string{"Trial", "Baseline", "Candidate", "Failed", "Difference (95% interval)", "p (Holm)", "Verdict"},
		Differences: c.Differences, NotChecked: c.NotChecked,
		Sides: []string{"baseline", "candidate"}, Runs: c.runs[:], Notes: notes(slices.Concat(c.runs[0].Trials, c.runs[1].Trials)),
	}
	for _, row := range c.Rows {
		difference, p, verdict := "-", "-", string(row.Verdict)
		if test := row.Test; test != nil {
			difference, p = signed(test.DifferenceSeconds), fmt.Sprintf("%.3g", test.AdjustedP)
			if test.IntervalSeconds != nil {
				difference += fmt.Sprintf(" (%s to %s)", signed(test.IntervalSeconds[0]), signed(test.IntervalSeconds[1]))
			}
		}
		if row.Improved {
			verdict += " (improvement)"
		}
		failed := fmt.Sprintf("%d/%d → %d/%d", row.Baseline.Failed, len(row.Baseline.Seconds), row.Candidate.Failed, len(row.Candidate.Seconds))
		view.Rows = append(view.Rows, overviewRow{string(row.Verdict), []string{row.Name(), row.Baseline.mean(), row.Candidate.mean(), failed, difference, p, verdict}})
		if row.Verdict != NoRegression {
			view.Problems = append(view.Problems, problem{fmt.Sprintf("%s: %s", row.Name(), row.Verdict), row.explain()})
		}
		if changes := countChanges(row.Baseline.Counts, row.Candidate.Counts); changes != "" {
			view.Notes = append(view.Notes, row.Name()+", in a mean trial: "+changes)
		}
	}
	return view
}

func (s Side) mean() string {
	if len(s.Seconds) == 0 {
		return "-"
	}
	return Duration(s.MeanSeconds)
}

func signed(seconds float64) string {
	switch {
	case seconds >= 0.05:
		return "+" + Duration(seconds)
	case seconds > -0.05:
		return "0s"
	}
	return Duration(seconds)
}
