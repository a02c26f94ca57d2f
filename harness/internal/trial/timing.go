package trial

import (
	"cmp"
	"context"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/evidence"
)

// A streak times how long something has been true. A lapse of up to grace does not end it.
type streak struct {
	grace time.Duration

	on bool
	// began is its first look, and lapsed the first of those that have failed since the last that held.
	began   instant
	lapsing bool
	lapsed  time.Duration
}

// note takes in whether it is true at now, and returns for how long it has been.
// That is -1 while it is not.
func (s *streak) note(holds bool, now time.Duration) time.Duration {
	if s.lapsing && now-s.lapsed >= s.grace {
		s.on = false
	}
	if !holds {
		if !s.lapsing {
			s.lapsing, s.lapsed = true, now
		}
		s.on = s.on && s.grace > 0
		return -1
	}
	if !s.on {
		s.on, s.began = true, instant{now, time.Now()}
	}
	s.lapsing = false
	return now - s.began.lab
}

// An outage adds up the time for which a trial's probes failed.
type outage struct {
	begun bool
	// total is the whole outage, and interrupted the part after its target had once served.
	total, interrupted time.Duration

	served map[string]bool
	// last is when the previous look was, and previous what it saw; nil before the first.
	last     time.Duration
	previous *Look
	// subject is what was last looked at, also before the count began.
	subject string
}

// begin starts the count, unless it has begun.
func (o *outage) begin(now time.Duration) {
	if !o.begun {
		o.begun, o.last, o.previous = true, now, nil
	}
}

// note counts the time since the previous look if that one failed.
func (o *outage) note(look *Look) {
	if from := cmp.Or(o.previous, look); o.begun && from.Probe != nil {
		o.total += look.At - o.last
		if o.served[from.Subject] {
			o.interrupted += look.At - o.last
		}
	}
	if o.served == nil {
		o.served = map[string]bool{}
	}
	o.served[look.Subject] = o.served[look.Subject] || look.Probe == nil
	o.last, o.previous, o.subject = look.At, look, look.Subject
}

// noteUnseen counts the time since the previous look, in which the target was down and not probed.
func (o *outage) noteUnseen(now time.Duration) {
	o.total += now - o.last
	if o.served[o.subject] {
		o.interrupted += now - o.last
	}
	o.last = now
}

// An inspector asks a question of a failing node's evidence now and then.
type inspector struct {
	failing streak
	next    time.Duration
}

// ask spares a node that has failed for no longer than a healthy join takes.
func (i *inspector) ask(ctx context.Context, look *Look, question func(evidence.Node, time.Duration) bool) (bool, error) {
	failingFor := i.failing.note(look.Probe != nil && !look.Workload, look.At)
	if look.Machine == nil || failingFor < recoverySpan || look.At < i.next {
		return false, nil
	}
	i.next = look.At + inspectEvery
	e, err := look.Machine.Glance(ctx)
	return err == nil && question(e, failingFor), err
}
