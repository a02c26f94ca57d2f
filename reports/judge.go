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
	Unclear Status = "inconclusive"
)

// Blip is the longest failure of a probe that is no outage. A daemon that
// restarts at once is away for less, and a probe may or may not fall into that.
const Blip = 10 * time.Second

// symptomSpan is how long a failure lasts before it is a symptom, and a remedy's budget begins.
const symptomSpan = time.Minute

// Judge holds a trial against its expectation, and explains anything but a pass.
func (t Trial) Judge() (Status, string) {
	switch t.Outcome {
	case Skipped:
		return NotRun, t.Detail
	case Error:
		return Broken, t.Detail
	case Unsettled:
		return Unclear, t.Detail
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
	case want.Heals && t.Outcome != NotRecovered:
		return t.missedHealing()
	case t.Outcome == NotReproduced && want.BudgetSeconds > 0 && t.outage() > want.BudgetSeconds+symptomSpan.Seconds():
		return "the symptom did not appear, and yet the fault put it out of service for " + Duration(t.outage())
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

func (t Trial) missedHealing() string {
	switch outage := t.outage(); {
	case t.Expected.Harmless && t.InterruptedSeconds > Blip.Seconds():
		return "the fault was to do no harm, and stopped the service for " + Duration(t.InterruptedSeconds)
	case outage > t.Expected.BudgetSeconds:
		return fmt.Sprintf("out of service for %s, over the budget of %s", Duration(outage), Duration(t.Expected.BudgetSeconds))
	}
	return ""
}

// outage is the whole time out of service of a trial that ended with its probe
// passing. A record of the first release has no such field, and tells it by its instants.
func (t Trial) outage() float64 {
	switch {
	case t.OutOfServiceSeconds != nil:
		return *t.OutOfServiceSeconds
	case t.Outcome != Recovered:
		return 0
	case t.Fault != nil && t.RecoveredAt != nil:
		return max(*t.RecoveredAt-t.Fault.At, *t.RecoverySeconds)
	}
	return *t.RecoverySeconds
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
	if counts[Unclear] > 0 {
		summary += fmt.Sprintf(", %d inconclusive", counts[Unclear])
	}
	if r.Incomplete {
		summary += "; the run was stopped before its end"
	}
	switch {
	case counts[Finding] > 0:
		return Finding, summary
	case counts[Broken] > 0 || r.Incomplete:
		return Broken, summary
	case counts[Unclear] > 0:
		return Unclear, summary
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
	case e.Harmless:
		return "no harm"
	case e.Heals:
		return "heals in " + Duration(e.BudgetSeconds)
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
	}
	text := Duration(*t.RecoverySeconds)
	if len(t.ModelTimes) > 0 {
		text += " (" + Duration(math.Round(t.modelSeconds())) + " modelled)"
	} else if t.ModelInput != "" {
		text += " (model's input)"
	}
	if t.Expected.AtLeastSeconds > 0 && t.RemedyAt != nil {
		text += ", stall " + Duration(t.StallSeconds)
	}
	return text
}

// Seconds is a duration as records hold it.
func Seconds(d time.Duration) float64 { return math.Round(d.Seconds()*1000) / 1000 }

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
