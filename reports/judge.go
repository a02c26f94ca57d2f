package reports

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// A Status is how a trial, or a whole run, stands against what was expected.
type Status string

// The statuses.
const (
	Pass    Status = "pass"
	Finding Status = "finding"
	Broken  Status = "error"
	NotRun  Status = "skipped"
)

// Judge holds a trial against its expectation, and explains anything but a pass.
func (t Trial) Judge() (Status, string) {
	switch t.Outcome {
	case Skipped:
		return NotRun, t.Detail
	case Error:
		return Broken, t.Detail
	case FailedOtherwise:
		return Finding, t.Detail
	}
	findings := t.Findings
	if missed := t.missed(); missed != "" {
		findings = append([]string{missed}, findings...)
	}
	if len(findings) > 0 {
		return Finding, strings.Join(findings, "\n")
	}
	return Pass, ""
}

func (t Trial) missed() string {
	want := t.Expected
	switch {
	case t.Outcome == NotReproduced && want.AsReported:
		return "the fault landed and did no harm, on the image and rules under which it was reported"
	case t.Outcome != NotReproduced && want.Immune:
		return "the symptom is back, though AWS had fixed its cause"
	case t.Outcome == NotRecovered && !want.NoRecovery:
		return "not recovered after " + Duration(t.DeadlineSeconds)
	case t.Outcome != Recovered:
		return ""
	case want.BudgetSeconds > 0 && *t.RecoverySeconds > want.BudgetSeconds:
		return fmt.Sprintf("recovered in %s, over the budget of %s", Duration(*t.RecoverySeconds), Duration(want.BudgetSeconds))
	case want.AsReported && want.NoRecovery:
		return fmt.Sprintf("recovered in %s, where the report says that it does not", Duration(*t.RecoverySeconds))
	case want.AsReported && t.StallSeconds < want.AtLeastSeconds:
		return fmt.Sprintf("recovered %s after the first CSR, sooner than the stall of %s", Duration(t.StallSeconds), Duration(want.AtLeastSeconds))
	}
	return ""
}

// Judge sums a run up. A finding stands whatever else went wrong; an error or
// an unfinished run is never a pass, and neither is one in which nothing ran.
func (r Run) Judge() (Status, string) {
	counts := map[Status]int{}
	for _, trial := range r.Trials {
		status, _ := trial.Judge()
		counts[status]++
	}
	summary := fmt.Sprintf("%d as expected, %s, %s, %d skipped", counts[Pass], count(counts[Finding], "finding"), count(counts[Broken], "error"), counts[NotRun])
	if r.Incomplete {
		summary += "; the run was stopped before its end"
	}
	switch {
	case counts[Finding] > 0:
		return Finding, summary
	case counts[Broken] > 0 || r.Incomplete:
		return Broken, summary
	case counts[Pass] == 0:
		return NotRun, summary
	}
	return Pass, summary
}

// Describe puts an expectation in a few words.
func (e Expectation) Describe() string {
	switch {
	case e.Immune:
		return "no symptom"
	case e.NoRecovery:
		return "no recovery"
	case e.AtLeastSeconds > 0:
		return fmt.Sprintf("%s, stall ≥%s", Duration(e.BudgetSeconds), Duration(e.AtLeastSeconds))
	case e.BudgetSeconds > 0:
		return Duration(e.BudgetSeconds)
	}
	return ""
}

// Recovery puts a trial's recovery time in a few words.
func (t Trial) Recovery() string {
	switch {
	case t.Outcome == NotRecovered:
		return "over " + Duration(t.DeadlineSeconds)
	case t.Outcome != Recovered:
		return "-"
	case t.ModelInput != "":
		return Duration(*t.RecoverySeconds) + " (model's input)"
	case t.Expected.AtLeastSeconds > 0 && t.RemedyAt != nil:
		return Duration(*t.RecoverySeconds) + ", stall " + Duration(t.StallSeconds)
	}
	return Duration(*t.RecoverySeconds)
}

// Duration shows seconds as 1ms, 17.3s, 15m03s or 35m.
func Duration(seconds float64) string {
	whole := int(math.Round(seconds))
	switch {
	case seconds < 0:
		return "-" + Duration(-seconds)
	case seconds > 0 && seconds < 0.05:
		return time.Duration(seconds * float64(time.Second)).Round(time.Microsecond).String()
	case seconds < 99.95:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", seconds), ".0") + "s"
	case whole%60 == 0:
		return fmt.Sprintf("%dm", whole/60)
	}
	return fmt.Sprintf("%dm%02ds", whole/60, whole%60)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
