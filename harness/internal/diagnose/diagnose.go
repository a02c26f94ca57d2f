// Package diagnose judges a node from its evidence: whether it works and, if not,
// the stage, the cause and the fix. It does no I/O, and every command asks it.
package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/reports"
)

// A Verdict says whether a node is fit for production.
type Verdict string

// The verdicts, from best to worst.
const (
	Healthy      Verdict = "healthy"
	Warning      Verdict = "warning" // it serves, by luck
	Inconclusive Verdict = "inconclusive"
	Broken       Verdict = "broken"
)

// Severity orders the verdicts.
func (v Verdict) Severity() int {
	return slices.Index([]Verdict{Healthy, Warning, Inconclusive, Broken}, v)
}

// A Diagnosis is the judgement of one node.
type Diagnosis struct {
	Verdict Verdict
	// Stage is where the node stopped, or "" if it serves.
	Stage reports.Stage
	Cause Cause
	// Evidence is the line that shows the cause.
	Evidence evidence.Quote
	// Place is the line of user data that it is about, if any.
	Place evidence.Place
	// Missing is the file or command that user data did not find, if that is the cause.
	Missing string
}

// Shown is the evidence, after the line of user data that it is about.
func (d Diagnosis) Shown() evidence.Quote {
	shown := d.Evidence
	if place := d.Place.String(); place != "" {
		shown.Text = strings.TrimSuffix(place+" → "+shown.Text, " → ")
	}
	return shown
}

func (d Diagnosis) String() string {
	return fmt.Sprintf("stage: %s\nevidence: %s\ncause: %s\nfix: %s", d.Stage, d.Shown(), d.Cause.Cause, d.Cause.Fix)
}

// Node judges a node as it stands in the evidence.
func Node(e evidence.Node) Diagnosis {
	if e.Trace == nil {
		e.Trace = &evidence.Trace{}
	}
	if e.Probe.Passes() {
		return serving(e)
	}
	stage := stoppedAt(e)
	if stage == "" {
		return found(Inconclusive, "too-little-evidence", evidence.Quote{})
	}
	diagnosis := allowForTheLab(e, explain(e, stage))
	diagnosis.Stage = cmp.Or(diagnosis.Stage, stage)
	return diagnosis
}

func found(verdict Verdict, id string, line evidence.Quote) Diagnosis {
	return Diagnosis{Verdict: verdict, Cause: Named(id), Evidence: line}
}

func (d Diagnosis) at(place evidence.Place) Diagnosis {
	d.Place = place
	return d
}

// allowForTheLab keeps what only the lab lacks from being the user's fault.
func allowForTheLab(e evidence.Node, d Diagnosis) Diagnosis {
	switch {
	case !e.Setup.InLab:
		return d
	case d.Cause.ID == "kubelet-flag" && e.Setup.AnyKubelet:
		return found(Inconclusive, "other-kubelet", d.Evidence)
	case d.Cause.Certain:
		return d
	}
	if lack, lacking := whatTheLabLacks(e); lacking {
		return lack
	}
	if d.Cause.MayBeTheLab && e.Setup.OwnUserData {
		d.Verdict = Inconclusive
	}
	return d
}

// maxInterruption is how long a node with no fault may stop serving after it has joined.
const maxInterruption = 30 * time.Second

// serving judges a node whose probe passes.
func serving(e evidence.Node) Diagnosis {
	if d, unstable := keepsRestarting(e); unstable {
		return d
	}
	if seconds := e.Probe.InterruptedSeconds; seconds > maxInterruption.Seconds() && e.LastFault.IsZero() {
		d := found(Broken, "interrupted", evidence.Told("logs or exec failed for %s after the node had joined", reports.Duration(seconds)))
		d.Stage = reports.StageLogs
		return d
	}
	if e.Machine != nil && !e.Machine.Answers() {
		return found(Inconclusive, "agent-silent", evidence.Told("SSM does not accept commands for %s", e.Instance))
	}
	if d, matched := match(reports.StageUserData, bootOutput(e)); matched && d.Cause.NeverRan {
		d.Stage = reports.StageUserData
		return d
	}
	if lack, lacking := whatTheLabLacks(e); lacking && !ranWithoutFailure(e) {
		if lack.Verdict == Broken {
			lack.Verdict = Warning
		}
		return lack
	}
	if e.Booting() {
		return unfinished(e, Warning)
	}
	if e.Unit("cloud-init").State == "failed" || e.Unit("cloud-final").State == "failed" {
		return found(Warning, "step-failed", lastWordOfBoot(e)).at(e.Trace.Failed)
	}
	if e.Unit("nodeadm-config").State == "failed" || e.Unit("nodeadm-run").State == "failed" {
		return found(Warning, "nodeadm-failed", lastWordOfBoot(e))
	}
	return luck(e)
}

// luck finds what could have gone wrong on a node that serves.
func luck(e evidence.Node) Diagnosis {
	if starts := len(e.Journal.Changes("kubelet", evidence.Started)); starts > 1 {
		return found(Warning, "kubelet-restarted", evidence.Told("systemd started kubelet %d times", starts))
	}
	if entries := entriesForRole(e.AWSAuth); len(entries) > 1 {
		first := entries[0]
		return found(Warning, "shadowed-entry", evidence.Told("mapRoles has %d entries for %s; the first is %s in %v",
			len(entries), e.AWSAuth.Role, first.Username, first.Groups))
	}
	if line, logged := parseError(e); logged {
		return found(Warning, "section-unparsed", line)
	}
	if e.Setup.WindowsLineEnds {
		return found(Warning, "windows-line-ends", evidence.Told(`the script's first line ends in \r\n`))
	}
	return Diagnosis{Verdict: Healthy}
}

// keepsRestarting finds a daemon that is up at this moment, and does not stay up.
func keepsRestarting(e evidence.Node) (Diagnosis, bool) {
	const crashes, starts = 2, 3
	since := e.Journal.Since(e.Probe.FirstPass).Since(e.LastFault)
	for _, daemon := range daemons() {
		failures, restarts := since.Changes(daemon.unit, evidence.Failed), since.Changes(daemon.unit, evidence.Started)
		if len(failures) >= crashes || len(restarts) >= starts {
			line := evidence.Told("%s was started %d more times after the node had joined", daemon.unit, len(restarts))
			d := found(Broken, "keeps-restarting", line)
			d.Stage = daemon.stage
			return d, true
		}
	}
	return Diagnosis{}, false
}
