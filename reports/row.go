package reports

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/eksdrill/eksdrill/reports/internal/stats"
)

func (r Row) ranOnBothSides() bool { return len(r.Baseline.trials) > 0 && len(r.Candidate.trials) > 0 }

// judgeRow takes the first of its rules that has something to say.
func (c *Comparison) judgeRow(row *Row) {
	for _, rule := range []func(*Row) (Verdict, string){c.byValidity, c.byWhatTheLabLacks, byFailures, c.byImmunity, c.byTime} {
		if row.Verdict, row.Reason = rule(row); row.Verdict != "" {
			return
		}
	}
}

func (c *Comparison) byValidity(row *Row) (Verdict, string) {
	switch errors := row.Baseline.Errors + row.Candidate.Errors; {
	case c.mismatch != "":
		return Inconclusive, "the two sides ran with different settings"
	case errors > 0:
		return Inconclusive, count(errors, "trial") + " ended in an error of the harness"
	case !row.ranOnBothSides():
		return Inconclusive, "only one of the records has this trial"
	case row.Baseline.trials[0].Backend != row.Candidate.trials[0].Backend:
		return Inconclusive, "the two sides ran on different backends"
	}
	return "", ""
}

// byWhatTheLabLacks blames the candidate for a missing file only if the baseline's image has it.
func (c *Comparison) byWhatTheLabLacks(row *Row) (Verdict, string) {
	isUnsettled := func(t Trial) bool { return t.Outcome == Unsettled }
	if baseline := row.Baseline.those(isUnsettled); len(baseline) > 0 {
		return Inconclusive, "a lab cannot judge the baseline" + failedAt(baseline[0])
	}
	candidate := row.Candidate.those(isUnsettled)
	if len(candidate) == 0 {
		return "", ""
	}
	first := candidate[0]
	lost := first.Diagnosis != nil && c.runs[0].hasFile(first.Diagnosis.Missing) && !c.runs[1].hasFile(first.Diagnosis.Missing)
	if lost && len(row.Baseline.those(failedOtherwise)) == 0 {
		row.Stage = first.Stage
		return Regression, "the candidate lacks a file that the baseline has" + failedAt(first)
	}
	return Inconclusive, "a lab cannot judge the candidate" + failedAt(first)
}

func failedOtherwise(t Trial) bool { return t.Outcome == FailedOtherwise }

// failedAssertion leaves out a trial that did not recover, whose findings only tell why.
func failedAssertion(t Trial) bool { return len(t.Findings) > 0 && t.Outcome != NotRecovered }

// byFailures needs no statistics: it is for what happens every time on one side, and never on the other.
func byFailures(row *Row) (Verdict, string) {
	baseline, candidate := row.Baseline.those(failedOtherwise), row.Candidate.those(failedOtherwise)
	switch {
	case len(baseline) == len(row.Baseline.trials):
		return Inconclusive, "the baseline itself fails" + failedAt(baseline[0])
	case len(baseline) == 0 && len(candidate) == len(row.Candidate.trials):
		row.Stage = candidate[0].Stage
		return Regression, "the candidate fails where the baseline does not" + failedAt(candidate[0])
	}
	baseline, candidate = row.Baseline.those(failedAssertion), row.Candidate.those(failedAssertion)
	switch {
	case len(baseline) > 0 || len(candidate) == 0:
		return "", ""
	case len(candidate) == len(row.Candidate.trials):
		return Regression, "the candidate fails a check that the baseline passes: " + candidate[0].Findings[0]
	}
	return Inconclusive, "some of the candidate's trials fail a check that the baseline passes: " + candidate[0].Findings[0]
}

// byImmunity is for a fault that harms only the candidate, however quick the remedy.
func (c *Comparison) byImmunity(row *Row) (Verdict, string) {
	baseline, candidate := row.Baseline, row.Candidate
	harmed := len(candidate.trials) - candidate.Immune
	if baseline.Immune < len(baseline.trials) || harmed == 0 {
		return "", ""
	}
	reason := fmt.Sprintf("the fault breaks the candidate %d times in %d, and the baseline never", harmed, len(candidate.trials))
	if candidate.Immune == 0 || c.isSlower(row) {
		return Regression, reason
	}
	row.TrialsNeeded = c.trialsNeeded(*row)
	return Inconclusive, reason
}

func (c *Comparison) isSlower(row *Row) bool {
	return row.Test.AdjustedP <= alpha && row.Test.DifferenceSeconds > c.MarginSeconds
}

func (c *Comparison) byTime(row *Row) (Verdict, string) {
	test := row.Test
	switch {
	case c.isSlower(row):
		return Regression, "out of service " + Duration(test.DifferenceSeconds) + " longer"
	case row.Candidate.shareAmiss() > row.Baseline.shareAmiss():
		row.TrialsNeeded = c.trialsNeeded(*row)
		return Inconclusive, "the candidate fails otherwise, or fails a check, more often than the baseline"
	case test.IntervalSeconds == nil || test.IntervalSeconds[1] >= c.MarginSeconds:
		row.TrialsNeeded = c.trialsNeeded(*row)
		return Inconclusive, fmt.Sprintf("neither shown nor excluded; needs about %d trials a side", row.TrialsNeeded)
	case test.better <= alpha && -test.DifferenceSeconds > c.MarginSeconds:
		row.Improved = true
		return NoRegression, "an improvement: out of service " + Duration(-test.DifferenceSeconds) + " less"
	}
	return NoRegression, "the margin is excluded"
}

// shareAmiss is the share of trials that went wrong in a way that their times need not show.
func (s Side) shareAmiss() float64 {
	amiss := s.those(func(t Trial) bool { return failedOtherwise(t) || failedAssertion(t) })
	return float64(len(amiss)) / float64(len(s.trials))
}

func (s Side) those(matches func(Trial) bool) []Trial {
	return slices.DeleteFunc(slices.Clone(s.trials), func(t Trial) bool { return !matches(t) })
}

// hasFile takes a path, or the bare name of a command.
func (r Run) hasFile(name string) bool {
	return name != "" && slices.ContainsFunc(r.Images, func(image Image) bool {
		return slices.ContainsFunc(image.Files, func(f File) bool { return f.Path == name || strings.HasSuffix(f.Path, "/bin/"+name) })
	})
}

func failedAt(t Trial) string {
	if t.Stage == "" {
		return ": " + t.quotedSymptom()
	}
	return fmt.Sprintf(", at stage %s: %s", t.Stage, t.quotedSymptom())
}

// trialsNeeded plans for the worse of what the row looks like: a steady shift
// or, where one side's trials lie more than the margin apart, an occasional stall.
func (c *Comparison) trialsNeeded(row Row) int {
	level := alpha / float64(len(c.Rows))
	have := max(len(row.Baseline.Seconds), len(row.Candidate.Seconds))
	needed, variance := max(stats.TrialsForStall(1, level), 2*have), 0.0
	for _, seconds := range [][]float64{row.Baseline.Seconds, row.Candidate.Seconds} {
		if len(seconds) < 2 {
			continue
		}
		variance += stat.Variance(seconds, nil)
		if slices.Max(seconds)-slices.Min(seconds) > c.MarginSeconds {
			needed = max(needed, stats.TrialsForStall(rareStall, level))
		}
	}
	if difference := row.Test.DifferenceSeconds; difference > c.MarginSeconds {
		return max(needed, stats.TrialsForShift(difference, variance, level))
	}
	return max(needed, stats.TrialsForShift(c.MarginSeconds-row.Test.DifferenceSeconds, variance, alpha))
}
