package reports

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/eksdrill/eksdrill/reports/internal/stats"
)

// DefaultMargin is the least difference in time out of service that matters.
const DefaultMargin = 30 * time.Second

const (
	// alpha is for each of "worse" and "better", so the chance that a whole report
	// makes any false claim stays within 5%.
	alpha = 0.025
	// rareStall is the rate of the reports: about one new node in five.
	rareStall = 0.2
)

// A Verdict answers whether the candidate is worse than the baseline.
type Verdict string

// The verdicts.
const (
	Regression   Verdict = "regression"
	NoRegression Verdict = "no-regression"
	Inconclusive Verdict = "inconclusive"
)

// A Comparison is the content of comparison.json.
type Comparison struct {
	Verdict Verdict `json:"verdict"`
	// Scope says what the verdict covers, and Summary why it is what it is.
	Scope         string  `json:"scope"`
	Summary       string  `json:"summary"`
	Baseline      string  `json:"baseline"`
	Candidate     string  `json:"candidate"`
	MarginSeconds float64 `json:"marginSeconds"`
	// TrialsNeeded is how many trials a side would settle an inconclusive verdict.
	TrialsNeeded int          `json:"trialsNeeded,omitempty"`
	Rows         []Row        `json:"rows"`
	Differences  []Difference `json:"differences,omitempty"`
	// NotChecked lists the skipped trials, and the changed files that no node read.
	NotChecked []string `json:"notChecked,omitempty"`

	runs [2]Run
	// mismatch names the settings in which the two runs differ, if any.
	mismatch string
}

// A Row compares the trials of one scenario and remedy.
type Row struct {
	Scenario string  `json:"scenario"`
	Remedy   string  `json:"remedy"`
	Verdict  Verdict `json:"verdict"`
	Reason   string  `json:"reason"`
	// Improved marks a no-regression in which the candidate is clearly better.
	Improved bool `json:"improved,omitempty"`
	// Stage is where a candidate that cannot join stops.
	Stage     Stage `json:"stage,omitempty"`
	Baseline  Side  `json:"baseline"`
	Candidate Side  `json:"candidate"`
	// Test is absent when a side has no measured trial.
	Test         *Test `json:"test,omitempty"`
	TrialsNeeded int   `json:"trialsNeeded,omitempty"`
	// RestsOn lists what the lab's models decided or delayed in the row's trials.
	RestsOn []string `json:"restsOn,omitempty"`
}

// Name is the row's trial as the command line names it.
func (r Row) Name() string { return r.Scenario + "/" + r.Remedy }

// A Side is one image's trials in a row.
type Side struct {
	// Seconds holds each measured trial's time out of service.
	Seconds     []float64 `json:"seconds"`
	MeanSeconds float64   `json:"meanSeconds"`
	// Failed counts the trials that did not recover, or failed otherwise.
	Failed int `json:"failed"`
	Errors int `json:"errors"`
	// Immune counts the trials whose fault landed and did no harm.
	Immune int `json:"immune"`
	// Inconclusive counts those that need what only the lab lacks.
	Inconclusive int `json:"inconclusive,omitempty"`
	// Counts are the means over the measured trials.
	Counts *Counts `json:"counts,omitempty"`

	trials []Trial
}

// A Test is the permutation test of a row, on candidate minus baseline.
type Test struct {
	DifferenceSeconds float64 `json:"differenceSeconds"`
	// IntervalSeconds is the 95% interval, given enough trials.
	IntervalSeconds *[2]float64 `json:"intervalSeconds,omitempty"`
	P               float64     `json:"p"`
	AdjustedP       float64     `json:"adjustedP"`

	better float64 // the adjusted p-value of the other direction
}

// Compare judges the candidate's record against the baseline's.
func Compare(baseline, candidate Run, margin time.Duration) Comparison {
	c := Comparison{
		Baseline: baseline.imageNames(), Candidate: candidate.imageNames(), MarginSeconds: margin.Seconds(),
		Scope: scope(baseline, candidate), Rows: []Row{}, runs: [2]Run{baseline, candidate},
	}
	c.mismatch = differingSettings(baseline, candidate)
	c.pairRows(baseline, candidate)
	c.testRows()
	for i := range c.Rows {
		c.judgeRow(&c.Rows[i])
	}
	c.conclude()
	c.findDifferences(baseline, candidate)
	return c
}

func (t Trial) measured() bool {
	return t.Outcome != Error && t.Outcome != Skipped && t.Outcome != Unsettled
}

// outOfService never drops a timeout: it counts as the deadline.
func (t Trial) outOfService(deadline float64) float64 {
	if t.Outcome == Recovered || t.Outcome == NotReproduced {
		return min(t.outage(), deadline)
	}
	return deadline
}

func wasSkipped(t Trial) bool { return t.Outcome == Skipped }

func (c *Comparison) pairRows(baseline, candidate Run) {
	names, sides := groupByName(baseline.Trials, candidate.Trials)
	for _, name := range names {
		pair := sides[name]
		all := slices.Concat(pair...)
		if skipped := slices.IndexFunc(all, wasSkipped); skipped >= 0 {
			c.NotChecked = append(c.NotChecked, name+" was skipped: "+all[skipped].Detail)
		}
		// What only one side can run is a row that settles nothing.
		pair[0], pair[1] = slices.DeleteFunc(pair[0], wasSkipped), slices.DeleteFunc(pair[1], wasSkipped)
		if all = slices.Concat(pair...); len(all) == 0 {
			continue
		}
		c.NotChecked = append(c.NotChecked, notChecked(all)...)
		deadline := math.Inf(1)
		for _, trial := range all {
			if trial.measured() {
				deadline = min(deadline, trial.DeadlineSeconds)
			}
		}
		c.Rows = append(c.Rows, Row{
			Scenario: all[0].Scenario, Remedy: all[0].Remedy,
			Baseline: newSide(pair[0], deadline), Candidate: newSide(pair[1], deadline),
			RestsOn: distinct(all, Trial.restsOn),
		})
	}
}

// groupByName sorts each list's trials by name, keeping the order of first sight.
func groupByName(lists ...[]Trial) (names []string, groups map[string][][]Trial) {
	groups = map[string][][]Trial{}
	for i, trials := range lists {
		for _, trial := range trials {
			name := trial.Name()
			if groups[name] == nil {
				names, groups[name] = append(names, name), make([][]Trial, len(lists))
			}
			groups[name][i] = append(groups[name][i], trial)
		}
	}
	return names, groups
}

func newSide(trials []Trial, deadline float64) Side {
	side := Side{Seconds: []float64{}, trials: trials}
	for _, trial := range trials {
		switch trial.Outcome {
		case Error:
			side.Errors++
		case Unsettled:
			side.Inconclusive++
		case NotRecovered, FailedOtherwise:
			side.Failed++
		case NotReproduced:
			side.Immune++
		}
		if trial.measured() {
			side.Seconds = append(side.Seconds, trial.outOfService(deadline))
		}
	}
	side.Counts = meanCounts(trials)
	if len(side.Seconds) > 0 {
		side.MeanSeconds = stat.Mean(side.Seconds, nil)
	}
	return side
}

func (c *Comparison) testRows() {
	var tests []*Test
	var worse, better []float64
	for i := range c.Rows {
		row := &c.Rows[i]
		if len(row.Baseline.Seconds) == 0 || len(row.Candidate.Seconds) == 0 {
			continue
		}
		shift := stats.Permute(row.Baseline.Seconds, row.Candidate.Seconds, alpha)
		row.Test = &Test{DifferenceSeconds: shift.Difference, P: shift.Greater}
		if !math.IsInf(shift.High, 0) {
			row.Test.IntervalSeconds = &[2]float64{shift.Low, shift.High}
		}
		tests, worse, better = append(tests, row.Test), append(worse, shift.Greater), append(better, shift.Less)
	}
	worse, better = stats.Holm(worse), stats.Holm(better)
	for i, test := range tests {
		test.AdjustedP, test.better = worse[i], better[i]
	}
}

func (c *Comparison) conclude() {
	names := map[Verdict][]string{}
	var improved []string
	fewest := math.MaxInt
	for _, row := range c.Rows {
		names[row.Verdict] = append(names[row.Verdict], row.Name())
		c.TrialsNeeded = max(c.TrialsNeeded, row.TrialsNeeded)
		fewest = min(fewest, len(row.Candidate.Seconds))
		if row.Improved {
			improved = append(improved, row.Name())
		}
	}
	margin := Duration(c.MarginSeconds)
	c.Verdict = Inconclusive
	switch {
	case c.mismatch != "":
		c.Summary = "The records were made with different settings, so they cannot be compared: " + c.mismatch + "."
	case names[Regression] != nil:
		c.Verdict, c.Summary = Regression, fmt.Sprintf("The candidate is worse in %s (margin %s).", strings.Join(names[Regression], ", "), margin)
	case !slices.ContainsFunc(c.Rows, Row.ranOnBothSides):
		c.Summary = "The records have no measured trials in common."
	case names[Inconclusive] != nil:
		c.Summary = fmt.Sprintf("A regression of over %s is neither shown nor excluded in %s.", margin, strings.Join(names[Inconclusive], ", "))
		if c.TrialsNeeded > 0 {
			c.Summary += fmt.Sprintf(" Compare again with --trials %d.", c.TrialsNeeded)
		}
	case c.runs[0].Incomplete || c.runs[1].Incomplete:
		c.Summary = "A run was stopped before its end."
	default:
		c.Verdict = NoRegression
		c.Summary = fmt.Sprintf("In every row the candidate is less than %s worse. With %s a side, a failure that strikes up to %.0f%% of nodes could still have been missed.",
			margin, count(fewest, "trial"), 100*stats.MissedRate(fewest, 2*alpha))
	}
	if improved != nil {
		c.Summary += " It is an improvement in " + strings.Join(improved, ", ") + "."
	}
}

func scope(runs ...Run) string {
	trials := 0
	for _, run := range runs {
		trials += len(run.Trials)
		if slices.ContainsFunc(run.Trials, func(t Trial) bool { return t.Backend != "eks" }) {
			return "This covers the join path only, in a lab: no AMI was booted, so its kernel and packages were not tested."
		}
	}
	if trials == 0 {
		return "No trial ran to its end."
	}
	return "This ran through the EKS backend, on the AMIs themselves."
}

func (r Run) imageNames() string {
	return strings.Join(distinct(r.Trials, func(t Trial) []string { return []string{t.Image} }), ", ")
}

// distinct gathers what pick finds in the trials, in the order of first sight.
func distinct(trials []Trial, pick func(Trial) []string) []string {
	var found []string
	seen := map[string]bool{"": true}
	for _, trial := range trials {
		for _, text := range pick(trial) {
			if !seen[text] {
				found, seen[text] = append(found, text), true
			}
		}
	}
	return found
}
