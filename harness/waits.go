package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/causes"
	"github.com/eksdrill/eksdrill/harness/internal/drive"
	"github.com/eksdrill/eksdrill/reports"
)

const (
	// Every healthy node fails its probe while its CSR is handled, so a symptom
	// counts only once it has lasted this long.
	symptomSpan = time.Minute
	// A crash loop counts after this many restarts.
	crashLoop = 3
	// recoverySpan is how long probes must keep passing.
	recoverySpan = 30 * time.Second
	// waitTimeout bounds every wait but that for recovery.
	waitTimeout = 10 * time.Minute
	// joinGrace is how long a control's kubelet may run without getting in.
	joinGrace = 4 * time.Minute
)

// A streak times how long something has been true.
type streak struct {
	since time.Duration
	on    bool
}

// lasted notes whether it is true at now, and reports whether it has been for span.
func (s *streak) lasted(holds bool, now, span time.Duration) bool {
	if holds && !s.on {
		s.since = now
	}
	s.on = holds
	return holds && now-s.since >= span
}

// watch observes the target after every step of the clock, until done or the timeout.
func (d *Drill) watch(ctx context.Context, target Target, timeout time.Duration, done func(*State) bool) (last *State) {
	_, err := d.cluster.Until(ctx, timeout, func() (bool, error) {
		last = d.observe(ctx, target)
		return done(last), nil
	})
	d.must(err)
	return last
}

func (d *Drill) observe(ctx context.Context, target Target) *State {
	at := d.cluster.Now()
	state := target.observe(ctx)
	state.drill, state.ctx, state.at = d, ctx, at
	return state
}

// Await waits until the target matches, which is how a fault is fired on an
// event. If it never does, the trial has failed otherwise.
func (d *Drill) Await(ctx context.Context, target Target, matchers ...Matcher) {
	var passing streak
	last := d.watch(ctx, target, waitTimeout, func(s *State) bool {
		return s.matches(matchers) || passing.lasted(s.Probe == nil, s.at, waitTimeout/2) || s.crashing()
	})
	switch {
	case last.matches(matchers):
	case last.Probe == nil:
		d.end(reports.Error, "the event that the spec waits for did not come: "+last.mismatch(matchers))
	default:
		d.failOtherwise(ctx, last, last.mismatch(matchers))
	}
}

// AwaitSymptom waits until the probe has failed, and the target has matched, for
// 60 lab seconds; with [CrashLoopWith], for three restarts. If instead the probe
// keeps passing, the trial ends here as not reproduced.
func (d *Drill) AwaitSymptom(ctx context.Context, target Target, matchers ...Matcher) {
	if d.trial.Fault == nil {
		d.must(errors.New("a symptom needs a fault first: call Fault"))
	}
	d.step("waiting for the symptom")
	span := symptomSpan
	if slices.ContainsFunc(matchers, func(m Matcher) bool { _, lasting := m.(crashMatcher); return lasting }) {
		span = 0
	}
	var failing, passing streak
	var seen, healthy bool
	last := d.watch(ctx, target, waitTimeout, func(s *State) bool {
		if d.trial.Fault.Proof == "" && s.matches(d.proof) {
			d.trial.Fault.Proof = s.describe(d.proof)
		}
		seen = failing.lasted(s.Probe != nil && s.matches(matchers), s.at, span)
		healthy = passing.lasted(s.Probe == nil, s.at, recoverySpan)
		return seen || healthy || !failing.on && s.crashing()
	})
	switch {
	case !seen && !healthy:
		d.failOtherwise(ctx, last, "the symptom did not appear: "+last.mismatch(matchers))
	case d.trial.Fault.Proof == "":
		d.end(reports.Error, fmt.Sprintf("the fault did not land (%s), and %s", last.mismatch(d.proof), last.probeText()))
	case healthy:
		d.end(reports.NotReproduced, "")
	}
	d.symptom, d.trial.Symptom = matchers, last.quote(matchers)
}

// AwaitRecovery waits for probes that pass for 30 lab seconds, or for the
// deadline, and settles the trial's outcome.
func (d *Drill) AwaitRecovery(ctx context.Context, target Target) {
	if d.symptom == nil {
		d.must(errors.New("recovery needs a symptom first: call AwaitSymptom"))
	}
	d.step("waiting for recovery")
	last, recovered := d.awaitPassing(ctx, target, func(*State) bool { return false })
	switch {
	case recovered:
	case d.trial.RemedyAt != nil || last.matches(d.symptom):
		d.trial.Outcome = reports.NotRecovered
		if !d.trial.Expected.NoRecovery {
			d.trial.Findings = append(d.trial.Findings, d.story(ctx, last))
		}
	default:
		d.failOtherwise(ctx, last, "the symptom has changed: "+last.mismatch(d.symptom))
	}
}

// awaitPassing records a recovery, counted from d.since, unless the deadline
// comes or giveUp says so first.
func (d *Drill) awaitPassing(ctx context.Context, target Target, giveUp func(*State) bool) (last *State, recovered bool) {
	c := d.cluster
	labStart, wallStart := c.Now(), time.Now()
	deadline := d.spec.Deadline(d.settings)
	var passing streak
	check := func(s *State) bool {
		recovered = passing.lasted(s.Probe == nil, s.at, recoverySpan)
		return recovered || !passing.on && giveUp(s)
	}
	if last = d.watch(ctx, target, deadline, check); passing.on && !recovered {
		// A run of passes that began in time is seen to its end.
		last = d.watch(ctx, target, 2*recoverySpan, func(s *State) bool { return check(s) || !passing.on })
	}
	d.trial.WaitLabSeconds, d.trial.WaitWallSeconds = drive.Seconds(c.Now()-labStart), drive.Seconds(time.Since(wallStart))
	if recovered {
		d.trial.Outcome = reports.Recovered
		d.trial.RecoveredAt, d.trial.RecoverySeconds = new(drive.Seconds(passing.since)), new(drive.Seconds(passing.since-d.since))
		if len(last.csrs) > 0 {
			d.trial.StallSeconds = drive.Seconds(passing.since - c.CreatedAt(last.csrs[0]))
		}
	}
	return last, recovered
}

// Check looks at the target once, after AwaitRecovery, and makes a mismatch a finding.
// It holds only under the image and rules of the report, as others may rightly differ.
func (d *Drill) Check(ctx context.Context, target Target, matchers ...Matcher) {
	if state := d.observe(ctx, target); d.trial.Expected.AsReported && !state.matches(matchers) {
		d.trial.Findings = append(d.trial.Findings, state.mismatch(matchers))
	}
}

// failOtherwise ends the trial as a finding that names the stage.
func (d *Drill) failOtherwise(ctx context.Context, last *State, what string) {
	d.end(reports.FailedOtherwise, what+"\n"+d.story(ctx, last))
}

// story tells where a target stands, and notes the stage of a trial with no outcome yet.
func (d *Drill) story(ctx context.Context, last *State) string {
	if last.node == nil || last.Probe == nil {
		return last.probeText()
	}
	diagnosis, err := last.node.Diagnose(ctx)
	d.must(err)
	if last.workload {
		diagnosis = causes.Diagnose(reports.StagePod, nil)
		diagnosis.Evidence = last.Probe.Error()
	}
	if d.trial.Outcome != reports.NotRecovered {
		d.trial.Stage, d.trial.Symptom = diagnosis.Stage, diagnosis.Evidence
	}
	return diagnosis.String()
}
