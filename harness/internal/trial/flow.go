// Package trial runs one trial: control, faults, symptom, remedy and recovery. It
// returns a record, and knows nothing of Ginkgo.
//
// A [Flow] is the steps and their outcomes, and needs only a clock and something
// to look at. A [Trial] is a Flow on a cluster.
package trial

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/diagnose"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/harness/internal/privacy"
	"github.com/eksdrill/eksdrill/reports"
)

const (
	// Every healthy node fails its probe while its CSR is handled, so a symptom
	// counts only once it has lasted this long.
	symptomSpan = time.Minute
	// recoverySpan is how long probes must keep passing after a remedy.
	recoverySpan = 30 * time.Second
	// waitTimeout bounds every wait but that for recovery.
	waitTimeout = 10 * time.Minute
	// inspectEvery spares a machine, while all that is asked is whether to give up on it.
	inspectEvery = 15 * time.Second

	// WatchInLab is how long a node must serve to be called healthy or immune.
	WatchInLab = 5 * time.Minute
	// WatchOnEKS is shorter, as each minute there is a real one.
	WatchOnEKS = 2 * time.Minute
)

// ErrOver is returned by a step that has settled the trial's outcome, after which no step may follow.
var ErrOver = errors.New("the trial is over")

// A Clock lets lab time pass.
type Clock interface {
	Now() time.Duration
	// Elapsed is what Now was at a moment of the evidence.
	Elapsed(moment time.Time) time.Duration
	// Until lets time pass, checking after every step, until done or the timeout.
	Until(ctx context.Context, timeout time.Duration, done func() (bool, error)) (bool, error)
}

// A Flow is one trial's way from its control to its outcome.
type Flow struct {
	// Record holds the expectation and the deadline at first, and gains what happens.
	Record reports.Trial
	Clock  Clock
	Filter privacy.Filter
	// Watch is how long a target must serve to be called healthy or immune.
	Watch time.Duration
	// Step is told of each step.
	Step func(string)

	controlled bool
	faults     []*armedFault
	symptom    []*Condition
	outage     outage
	// since is when recovery counts from, and recovered when it came.
	since, recovered instant
}

// An instant is a point in lab time, and the wall time at it.
type instant struct {
	lab  time.Duration
	wall time.Time
}

func (f *Flow) now() instant { return instant{f.Clock.Now(), time.Now()} }

type armedFault struct {
	reports.Fault
	proof []*Condition
}

// End settles the outcome.
func (f *Flow) End(outcome reports.Outcome, detail string) error {
	f.Record.Outcome, f.Record.Detail = outcome, detail
	return ErrOver
}

// Fault notes that a fault is about to be injected. Its proof has to hold at some
// moment of the waits that follow, or the trial is an error.
func (f *Flow) Fault(what string, proof ...*Condition) error {
	if !f.controlled {
		return errors.New("a fault needs a control first: call Control or ControlWebhook")
	}
	f.Step("fault: " + what)
	f.since = f.now()
	f.outage.begin(f.since.lab)
	f.faults = append(f.faults, &armedFault{reports.Fault{What: what, At: reports.Seconds(f.since.lab)}, proof})
	f.recordFaults()
	return nil
}

func (f *Flow) recordFaults() {
	f.Record.Fault, f.Record.MoreFaults = new(f.faults[0].Fault), nil
	for _, fault := range f.faults[1:] {
		f.Record.MoreFaults = append(f.Record.MoreFaults, fault.Fault)
	}
}

// prove looks for the proof of each fault that has none yet.
func (f *Flow) prove(ctx context.Context, look *Look) error {
	for _, fault := range f.faults {
		if fault.Proof != "" {
			continue
		}
		landed, err := look.matches(ctx, fault.proof)
		if err != nil {
			return err
		}
		if landed {
			proof := f.quote(look, fault.proof)
			fault.Proof, fault.ProofOrigin = proof.Text, proof.Origin
			f.recordFaults()
		}
	}
	return nil
}

// needProof ends the trial if a fault has missed, as that says nothing about the image.
func (f *Flow) needProof(ctx context.Context, last *Look) error {
	for _, fault := range f.faults {
		if fault.Proof == "" {
			missed, probed := f.mismatch(ctx, last, fault.proof), f.Filter.Quote(last.ProbeText()).Text
			return f.End(reports.Error, fmt.Sprintf("the fault did not land (%s: %s), and %s", fault.What, missed, probed))
		}
	}
	return nil
}

// Remedy notes that a remedy is about to be applied. Recovery counts from here.
func (f *Flow) Remedy(what string) error {
	if f.symptom == nil {
		return errors.New("a remedy needs a symptom first: call AwaitSymptom")
	}
	f.Step("remedy: " + what)
	f.since = f.now()
	f.Record.RemedyAt = new(reports.Seconds(f.since.lab))
	return nil
}

// Look looks at a target once.
func (f *Flow) Look(ctx context.Context, target Target) (*Look, error) {
	at := f.Clock.Now()
	look, err := target.Look(ctx)
	if err != nil {
		return nil, err
	}
	look.At = at
	f.outage.note(look)
	return look, nil
}

// watch looks at the target after every step of the clock, until done or the timeout.
func (f *Flow) watch(ctx context.Context, target Target, timeout time.Duration, done func(*Look) (bool, error)) (last *Look, err error) {
	_, err = f.Clock.Until(ctx, timeout, func() (bool, error) {
		if last, err = f.Look(ctx, target); err != nil {
			return false, err
		}
		return done(last)
	})
	return last, err
}

// Check looks at the target once, and makes a mismatch a finding.
func (f *Flow) Check(ctx context.Context, target Target, conditions ...*Condition) error {
	look, err := f.Look(ctx, target)
	if err != nil {
		return err
	}
	holds, err := look.matches(ctx, conditions)
	if !holds && err == nil {
		f.Record.Findings = append(f.Record.Findings, f.mismatch(ctx, look, conditions))
	}
	return err
}

// Diagnose asks the one judge about a look's node.
func (f *Flow) Diagnose(ctx context.Context, last *Look) (diagnose.Diagnosis, error) {
	e, err := last.Machine.Collect(ctx)
	if err != nil {
		return diagnose.Diagnosis{}, err
	}
	if last.Workload {
		e.Probe = &evidence.Probe{Failure: last.Probe.Quote, Workload: true}
	}
	return f.Filter.Diagnosis(diagnose.Node(e)), nil
}

// FailOtherwise ends the trial with a target that fails in a way that was not expected.
func (f *Flow) FailOtherwise(ctx context.Context, last *Look, what string) error {
	if last.Machine == nil || last.Probe == nil {
		return f.End(reports.FailedOtherwise, what+"\n"+f.Filter.Quote(last.ProbeText()).Text)
	}
	diagnosis, err := f.Diagnose(ctx, last)
	if err != nil {
		return err
	}
	return f.Conclude(diagnosis, what)
}

// Conclude ends the trial with a diagnosis, which is a finding unless it is inconclusive.
func (f *Flow) Conclude(d diagnose.Diagnosis, what string) error {
	if d.Stage == "" && d.Cause.OfUserData {
		d.Stage = reports.StageUserData
	}
	f.Record.Stage, f.Record.Diagnosis = d.Stage, recordOf(d)
	f.Record.Symptom, f.Record.SymptomOrigin = d.Shown().Text, d.Evidence.Origin
	if d.Verdict == diagnose.Inconclusive {
		return f.End(reports.Unsettled, what+"\n"+d.String())
	}
	return f.End(reports.FailedOtherwise, what+"\n"+d.String())
}

func recordOf(d diagnose.Diagnosis) *reports.Diagnosis {
	return &reports.Diagnosis{ID: d.Cause.ID, Cause: d.Cause.Cause, Fix: d.Cause.Fix, Missing: d.Missing}
}
