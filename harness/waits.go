package harness

import (
	"cmp"
	"context"
)

// asking lets matchers find the trial that they are asked in.
func (d *Drill) asking(ctx context.Context) context.Context {
	return context.WithValue(ctx, trialKey{}, d.trial)
}

// Await waits until the target matches, which is how a fault is fired on an
// event. If it never does, the trial has failed otherwise.
func (d *Drill) Await(ctx context.Context, target Target, matchers ...Matcher) {
	d.must(d.trial.Await(d.asking(ctx), target.target(), conditions(matchers)...))
}

// AwaitSymptom waits until the probe has failed, and the target has matched, for
// 60 lab seconds; with [CrashLoopWith], for three restarts. If instead the probe
// passes for five minutes (two on EKS), the trial ends here as not reproduced.
func (d *Drill) AwaitSymptom(ctx context.Context, target Target, matchers ...Matcher) {
	d.must(d.trial.AwaitSymptom(d.asking(ctx), target.target(), conditions(matchers)...))
}

// AwaitRecovery waits for probes that pass for 30 lab seconds, or for the
// deadline, and settles the trial's outcome. Under [NoHarm] and [HealsWithin] it
// needs no symptom before it, and the probes must pass for five minutes.
func (d *Drill) AwaitRecovery(ctx context.Context, target Target) {
	d.must(d.trial.AwaitRecovery(d.asking(ctx), target.target()))
}

// Assert looks at the target once, and makes a mismatch a finding.
func (d *Drill) Assert(ctx context.Context, target Target, matchers ...Matcher) {
	d.must(d.trial.Check(d.asking(ctx), target.target(), conditions(matchers)...))
}

// Check is [Drill.Assert] for a detail of the original report. Another image, other
// user data or other rules may rightly differ, so there it is only listed as not checked.
func (d *Drill) Check(ctx context.Context, target Target, matchers ...Matcher) {
	record := &d.trial.Record
	if record.Expected.AsReported {
		d.Assert(ctx, target, matchers...)
		return
	}
	for _, condition := range conditions(matchers) {
		wanted := cmp.Or(condition.Wanted, "a matcher of the spec's own")
		record.NotChecked = append(record.NotChecked, "the check for "+wanted+", which holds only under the image and rules of the report")
	}
}
