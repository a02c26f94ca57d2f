package trial

import (
	"cmp"
	"context"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/diagnose"
	"github.com/eksdrill/eksdrill/harness/internal/probe"
	"github.com/eksdrill/eksdrill/reports"
)

// BeginJoin notes that a node with no fault is about to be launched.
func (f *Flow) BeginJoin() {
	f.Step("a healthy node joins")
	f.since = f.now()
	f.outage = outage{}
	f.outage.begin(f.since.lab)
}

// WatchJoin follows a new node until its user data has ended and it has served for
// as long as Watch, or until there is no more to learn. It records a join that
// was seen, and returns the last look for [Flow.Diagnose].
func (f *Flow) WatchJoin(ctx context.Context, target Target) (*Look, error) {
	began := f.now()
	var joining streak
	var joined *instant
	var patience inspector
	var boot bootWatch
	passing := streak{grace: reports.Blip}
	var watched time.Duration
	last, err := f.watch(ctx, target, f.deadline()+f.Watch, func(look *Look) (bool, error) {
		if joining.note(look.Probe == nil, look.At) >= recoverySpan && joined == nil {
			joined = new(joining.began)
		}
		servedFor := passing.note(look.Probe == nil, look.At)
		lost, err := patience.ask(ctx, look, diagnose.WillNotJoin)
		if look.Probe != nil || err != nil {
			return lost, err
		}
		sinceBoot, err := boot.note(ctx, look)
		watched = min(servedFor, sinceBoot)
		return watched >= f.Watch || boot.stuck && joined != nil, err
	})
	if err != nil {
		return nil, err
	}
	f.recordWait(began)
	if last.Probe == nil && watched < f.Watch && !boot.stuck {
		last.Probe = probe.Told("it never served for %s on end", reports.Duration(f.Watch.Seconds()))
		last.Workload = true
	}
	if last.Probe == nil {
		f.recordRecovery(last, *cmp.Or(joined, &passing.began))
		f.recordOutage(max(watched, 0))
	}
	return last, nil
}

// A bootWatch finds when the user data of a node that serves has ended.
type bootWatch struct {
	ended, stuck  bool
	endedAt, next time.Duration
}

// note returns the time since the end, or -1 before it.
func (b *bootWatch) note(ctx context.Context, look *Look) (time.Duration, error) {
	if !b.ended && look.At >= b.next {
		e, err := look.Machine.Glance(ctx)
		if err != nil {
			return -1, err
		}
		// A node can serve and take no commands, as when user data stops the agent. Nothing more will be learned of it.
		overdue := diagnose.BootIsStuck(e)
		b.ended = !e.Booting() && (e.Machine.Answers() || overdue)
		b.stuck, b.endedAt, b.next = !b.ended && overdue, look.At, look.At+inspectEvery
	}
	if !b.ended {
		return -1, nil
	}
	return look.At - b.endedAt, nil
}

// Join is a whole trial with no fault, of a node launched since [Flow.BeginJoin].
func (f *Flow) Join(ctx context.Context, target Target) (*Look, error) {
	last, err := f.WatchJoin(ctx, target)
	if err != nil {
		return nil, err
	}
	d, err := f.Diagnose(ctx, last)
	switch {
	case err != nil:
		return nil, err
	case last.Probe != nil && f.outage.served[last.Subject]:
		return nil, f.Conclude(d, "the node joins, and then stops serving")
	case last.Probe != nil:
		return nil, f.Conclude(d, "the node does not join")
	case userDataFails(d):
		return nil, f.Conclude(d, "the node joins, and its user data fails")
	case d.Verdict == diagnose.Broken || d.Verdict == diagnose.Inconclusive:
		return nil, f.Conclude(d, "the node joins, and is not sound")
	case d.Verdict == diagnose.Warning:
		f.Record.Notes = append(f.Record.Notes, d.Cause.Cause)
	}
	return last, nil
}
