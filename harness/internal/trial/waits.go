package trial

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/diagnose"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/reports"
)

// Control waits until a healthy target serves, which shows the cluster sound before a fault.
func (f *Flow) Control(ctx context.Context, target Target) error {
	var patience inspector
	last, err := f.watch(ctx, target, waitTimeout, func(look *Look) (bool, error) {
		if look.Probe == nil {
			return true, nil
		}
		return patience.ask(ctx, look, diagnose.WillNotJoin)
	})
	if err != nil {
		return err
	}
	if last.Probe != nil {
		return f.FailOtherwise(ctx, last, "the control does not join, before any fault")
	}
	f.controlled = true
	if last.Machine == nil {
		return nil
	}
	// A step that is still running may yet end well, and a control is not watched.
	d, err := f.Diagnose(ctx, last)
	if err == nil && userDataFails(d) && !d.Cause.Unfinished {
		return f.Conclude(d, "the control joins, and its user data fails")
	}
	return err
}

func userDataFails(d diagnose.Diagnosis) bool { return d.Cause.OfUserData || d.Cause.NeverRan }

// isLost reports whether a node can give no event or symptom that it does not show already.
func isLost(e evidence.Node, failingFor time.Duration) bool {
	return e.EC2.PoweredOff() || diagnose.KeepsCrashing(e, failingFor)
}

// Await waits until the target matches, which is how a fault is fired on an event.
func (f *Flow) Await(ctx context.Context, target Target, conditions ...*Condition) error {
	var passing streak
	var patience inspector
	var matched bool
	last, err := f.watch(ctx, target, waitTimeout, func(look *Look) (_ bool, err error) {
		if matched, err = look.matches(ctx, conditions); matched || err != nil {
			return true, err
		}
		if passing.note(look.Probe == nil, look.At) >= waitTimeout/2 {
			return true, nil
		}
		return patience.ask(ctx, look, isLost)
	})
	switch {
	case matched || err != nil:
		return err
	case last.Probe == nil:
		return f.End(reports.Error, "the event that the spec waits for did not come: "+f.mismatch(ctx, last, conditions))
	}
	return f.FailOtherwise(ctx, last, f.mismatch(ctx, last, conditions))
}

// AwaitSymptom waits until the probe has failed, and the target has matched, for a
// minute. If instead the probe passes for as long as Watch, the fault has done no harm.
func (f *Flow) AwaitSymptom(ctx context.Context, target Target, conditions ...*Condition) error {
	if f.faults == nil {
		return errors.New("a symptom needs a fault first: call Fault")
	}
	f.Step("waiting for the symptom")
	span := symptomSpan
	if slices.ContainsFunc(conditions, func(c *Condition) bool { return c.Lasting }) {
		span = 0
	}
	// A daemon that restarts changes the error for a moment, and cures nothing.
	showing, passing := streak{grace: reports.Blip}, streak{grace: reports.Blip}
	var patience inspector
	var seen, immune bool
	last, err := f.watch(ctx, target, waitTimeout+f.Watch, func(look *Look) (bool, error) {
		if err := f.prove(ctx, look); err != nil {
			return false, err
		}
		immune = passing.note(look.Probe == nil, look.At) >= f.Watch
		if look.Probe == nil {
			showing, patience = streak{grace: reports.Blip}, inspector{}
			return immune, nil
		}
		shows, err := look.matches(ctx, conditions)
		if seen = showing.note(shows, look.At) >= span; shows || err != nil {
			return seen, err
		}
		return patience.ask(ctx, look, func(e evidence.Node, failingFor time.Duration) bool {
			return isLost(e, failingFor) || failingFor >= waitTimeout
		})
	})
	if err != nil {
		return err
	}
	if !seen && !immune {
		return f.FailOtherwise(ctx, last, "the symptom did not appear: "+f.mismatch(ctx, last, conditions))
	}
	if err := f.needProof(ctx, last); err != nil {
		return err
	}
	if immune {
		return f.endUnharmed(ctx, last, passing)
	}
	f.symptom = append([]*Condition{}, conditions...)
	symptom := f.quote(last, conditions)
	f.Record.Symptom, f.Record.SymptomOrigin = symptom.Text, symptom.Origin
	return nil
}

func (f *Flow) endUnharmed(ctx context.Context, last *Look, passing streak) error {
	if err := f.needSteady(ctx, last); err != nil {
		return err
	}
	f.recovered = passing.began
	f.recordOutage(last.At - passing.began.lab)
	return f.End(reports.NotReproduced, "")
}

// needSteady ends the trial if a node that serves at this moment is broken all the same.
func (f *Flow) needSteady(ctx context.Context, last *Look) error {
	if last.Machine == nil {
		return nil
	}
	d, err := f.Diagnose(ctx, last)
	if err == nil && d.Verdict == diagnose.Broken {
		return f.Conclude(d, "the node serves, and is not sound")
	}
	return err
}

// AwaitRecovery waits for probes that keep passing, or for the deadline, and
// settles the outcome. A trial that expects healing needs no symptom before it.
func (f *Flow) AwaitRecovery(ctx context.Context, target Target) error {
	heals := f.Record.Expected.Heals
	if f.symptom == nil && (!heals || f.faults == nil) {
		return errors.New("recovery needs a symptom first: call AwaitSymptom, or expect NoHarm or HealsWithin of a fault")
	}
	f.Step("waiting for recovery")
	span, passing := recoverySpan, streak{}
	if heals {
		span, passing.grace = f.Watch, reports.Blip
	}
	began := f.now()
	var recovered bool
	last, err := f.watch(ctx, target, f.deadline()+2*span, func(look *Look) (bool, error) {
		recovered = passing.note(look.Probe == nil, look.At) >= span
		// A run of passes that began in time is seen to its end.
		late := look.Probe != nil && look.At-began.lab >= f.deadline()
		return recovered || late, f.prove(ctx, look)
	})
	if err != nil {
		return err
	}
	f.recordWait(began)
	if err := f.needProof(ctx, last); err != nil {
		return err
	}
	if !recovered {
		return f.endUnrecovered(ctx, target, last)
	}
	f.recordRecovery(last, passing.began)
	f.recordOutage(last.At - passing.began.lab)
	if heals {
		return f.needSteady(ctx, last)
	}
	return nil
}

func (f *Flow) endUnrecovered(ctx context.Context, target Target, last *Look) error {
	f.recordOutage(0)
	if f.Record.RemedyAt == nil && f.symptom != nil {
		// The deadline may have fallen into a restart, which changes the error for a moment.
		var same bool
		again, err := f.watch(ctx, target, symptomSpan, func(look *Look) (_ bool, err error) {
			same, err = look.matches(ctx, f.symptom)
			return same || look.Probe == nil, err
		})
		if err != nil {
			return err
		}
		if !same && again.Probe != nil {
			return f.FailOtherwise(ctx, again, "the symptom has changed: "+f.mismatch(ctx, again, f.symptom))
		}
	}
	f.Record.Outcome = reports.NotRecovered
	if f.Record.Expected.NoRecovery {
		return nil
	}
	if last.Machine == nil {
		f.Record.Findings = append(f.Record.Findings, f.Filter.Quote(last.ProbeText()).Text)
		return nil
	}
	d, err := f.Diagnose(ctx, last)
	f.Record.Diagnosis, f.Record.Findings = recordOf(d), append(f.Record.Findings, d.String())
	return err
}

func (f *Flow) deadline() time.Duration {
	return time.Duration(f.Record.DeadlineSeconds * float64(time.Second))
}

func (f *Flow) recordWait(began instant) {
	f.Record.WaitLabSeconds = reports.Seconds(f.Clock.Now() - began.lab)
	f.Record.WaitWallSeconds = reports.Seconds(time.Since(began.wall))
}

func (f *Flow) recordRecovery(last *Look, at instant) {
	f.recovered = at
	f.Record.Outcome = reports.Recovered
	f.Record.RecoveredAt = new(reports.Seconds(at.lab))
	f.Record.RecoverySeconds = new(reports.Seconds(at.lab - f.since.lab))
	if len(last.CSRs) > 0 {
		f.Record.StallSeconds = reports.Seconds(at.lab - f.Clock.Elapsed(last.CSRs[0].Created))
	}
}

func (f *Flow) recordOutage(watched time.Duration) {
	f.Record.OutOfServiceSeconds = new(reports.Seconds(f.outage.total))
	f.Record.InterruptedSeconds = reports.Seconds(f.outage.interrupted)
	f.Record.WatchedSeconds = reports.Seconds(watched)
}
