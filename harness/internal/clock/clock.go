// Package clock keeps a lab's time: wall time, plus whatever was skipped while
// every process in the lab was waiting.
package clock

import (
	"context"
	"maps"
	"os"
	"runtime"
	"sync"
	"time"
)

const (
	// A step is a fifth of the time since anything happened, within these
	// bounds. A timer fires up to one step late, so a chain of short timers after
	// an event stays short, while a long wait takes few steps.
	minStep   = 100 * time.Millisecond
	maxStep   = 6 * time.Second
	stepShare = 5
	// After a long quiet, a step grows on as a small share of it, well within a node's lease.
	longStep   = 15 * time.Second
	longShare  = 150
	stride     = time.Second            // the lab time after which Advance returns
	patience   = 250 * time.Millisecond // the wall time after which it returns
	shortPause = 250 * time.Microsecond
	longPause  = 20 * time.Millisecond
)

// Processes are the programs whose time a Clock moves.
type Processes interface {
	// Survey names one that is not waiting for something that can be skipped, if there
	// is one. It also reports whether a daemon has started or ended since the last call.
	Survey() (busy string, changed bool, err error)
	// Skip moves them all forward together.
	Skip(d time.Duration)
	// Follow runs a machine's timers on the clock.
	Follow(ctx context.Context, clock *Clock, machine Machine)
}

// A Machine is what a boot hands over, to be put on the clock.
type Machine struct {
	// Calls is the listener of its Filter, and Uptime the file that it sees as /proc/uptime.
	Calls, Uptime *os.File
	// These are added to the host's clocks by its time namespace.
	MonotonicShift, BoottimeShift time.Duration
}

// A Clock is safe for concurrent use, but for Advance, which has one caller.
type Clock struct {
	processes Processes // nil in real time
	started   time.Time
	timeline  *Timeline

	mu      sync.Mutex
	skipped time.Duration
	// holds counts those in force, and disturbed is set by each one that begins or ends.
	holds     int
	disturbed bool
	active    time.Duration                 // when something last happened
	timers    map[*time.Timer]time.Duration // to their deadlines
	held      map[string]time.Duration
}

// New returns a clock that fast-forwards processes or, given nil, keeps real time.
func New(processes Processes) *Clock {
	now := time.Now()
	return &Clock{
		processes: processes, started: now, timeline: NewTimeline(now),
		timers: map[*time.Timer]time.Duration{}, held: map[string]time.Duration{},
	}
}

// FastForwards reports whether the clock can skip.
func (c *Clock) FastForwards() bool { return c.processes != nil }

// Follow puts one boot of a machine on a clock that fast-forwards, until that boot or ctx ends.
func (c *Clock) Follow(ctx context.Context, machine Machine) { c.processes.Follow(ctx, c, machine) }

// Date is what the clocks in the lab show.
func (c *Clock) Date() time.Time { return c.moment(time.Now()) }

func (c *Clock) moment(wall time.Time) time.Time { return c.timeline.Moment(wall) }

// Held returns the wall time for which each program has kept Advance from skipping.
func (c *Clock) Held() map[string]time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.held)
}

// Now is the lab time since New.
func (c *Clock) Now() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now()
}

func (c *Clock) now() time.Duration { return time.Since(c.started) + c.skipped }

// AfterFunc calls f, in a goroutine, after d of lab time. No step goes past that
// moment, and none is made until f has returned.
func (c *Clock) AfterFunc(d time.Duration, f func()) (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var timer *time.Timer
	stop = func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		timer.Stop()
		delete(c.timers, timer)
		c.disturbed = true
	}
	timer = time.AfterFunc(d, sync.OnceFunc(func() {
		defer stop()
		f()
	}))
	c.timers[timer] = c.now() + d
	return stop
}

// Sleep waits for d of lab time.
func (c *Clock) Sleep(ctx context.Context, d time.Duration) error {
	over := make(chan struct{})
	defer c.AfterFunc(d, func() { close(over) })()
	select {
	case <-ctx.Done():
	case <-over:
	}
	return ctx.Err()
}

// Hold keeps the clock at 1x until release is called. It is for work that looks
// idle from outside, such as waiting for another program.
func (c *Clock) Hold() (release func()) {
	change := func(by int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.holds += by
		c.disturbed = true
	}
	change(1)
	return sync.OnceFunc(func() { change(-1) })
}

// NoteActivity says that something has happened, so steps start small again.
func (c *Clock) NoteActivity() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.active = c.now()
}

// Advance lets a little time pass, at most limit, skipping what it can. It
// returns with the lab at rest, so that its caller can look at it after each stride.
func (c *Clock) Advance(ctx context.Context, limit time.Duration) ([]Skip, error) {
	if c.processes == nil {
		return nil, c.Sleep(ctx, min(limit, 2*patience))
	}
	// Survey tells this thread from the others of its process by its id.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	var skips []Skip
	from, began := c.Now(), time.Now()
	for busySince := began; ctx.Err() == nil && time.Since(began) < patience; {
		looked := time.Now()
		busy, err := c.survey()
		if err != nil {
			return skips, err
		}
		passed := c.Now() - from
		if busy == "" && passed >= min(limit, stride) {
			break
		}
		if busy == "" {
			if skip := c.step(limit - passed); skip.By > 0 {
				skips, busySince = append(skips, skip), time.Now()
			}
		}
		pause(min(max(time.Since(busySince)/4, shortPause), longPause))
		c.noteHeld(busy, time.Since(looked))
	}
	return skips, ctx.Err()
}

func (c *Clock) survey() (busy string, err error) {
	c.mu.Lock()
	c.disturbed = false
	c.mu.Unlock()
	busy, changed, err := c.processes.Survey()
	if changed {
		c.NoteActivity()
	}
	return busy, err
}

func (c *Clock) noteHeld(by string, d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if by != "" {
		c.held[by] += d
	}
}

func stepAfter(quiet time.Duration) time.Duration {
	return max(minStep, min(quiet/stepShare, maxStep), min(quiet/longShare, longStep))
}

// step skips up to limit, unless a timer is due or something has happened since the survey began.
func (c *Clock) step(limit time.Duration) Skip {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.now()
	step := min(stepAfter(now-c.active), limit)
	for _, deadline := range c.timers {
		step = min(step, deadline-now)
	}
	if c.holds > 0 || c.disturbed || step <= 0 {
		return Skip{}
	}
	// The stamp comes first: whatever the woken programs do is after the skip.
	skip := Skip{time.Now().UnixNano(), step}
	c.timeline.Add([]Skip{skip})
	c.processes.Skip(step)
	c.skipped += step
	for timer, deadline := range c.timers {
		timer.Reset(deadline - c.now())
	}
	return skip
}
