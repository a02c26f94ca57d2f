// Package clock keeps a lab's time: wall time, plus whatever was skipped while
// every process in the lab was waiting.
package clock

import (
	"context"
	"runtime"
	"sync"
	"time"
)

const (
	// A step is a tenth of the time since anything happened, within these
	// bounds. A timer fires up to one step late, so a chain of short timers after
	// an event stays short, while a long wait takes few steps.
	minStep    = 100 * time.Millisecond
	maxStep    = 6 * time.Second
	stepShare  = 10
	stride     = time.Second            // the lab time after which Advance returns
	patience   = 250 * time.Millisecond // the wall time after which it returns
	shortPause = 250 * time.Microsecond
	longPause  = 20 * time.Millisecond
)

// Processes are the programs whose time a Clock moves.
type Processes interface {
	// Survey reports whether all of them are waiting for something that can be
	// skipped, and whether a daemon has started or ended since the last call.
	Survey() (idle, changed bool, err error)
	// Skip moves them all forward together.
	Skip(d time.Duration)
}

// A Clock is safe for concurrent use, but for Advance, which has one caller.
type Clock struct {
	processes Processes // nil in real time
	started   time.Time

	mu       sync.Mutex
	skipped  time.Duration
	holds    int
	stirred  time.Duration
	sleepers map[chan struct{}]time.Duration // to their deadlines
}

// New returns a clock that fast-forwards processes or, given nil, keeps real time.
func New(processes Processes) *Clock {
	return &Clock{processes: processes, started: time.Now(), sleepers: map[chan struct{}]time.Duration{}}
}

// Now is the lab time since New.
func (c *Clock) Now() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now()
}

func (c *Clock) now() time.Duration { return time.Since(c.started) + c.skipped }

// Sleep waits for d of lab time. No step goes past its end.
func (c *Clock) Sleep(ctx context.Context, d time.Duration) error {
	wake := make(chan struct{}, 1)
	c.mu.Lock()
	deadline := c.now() + d
	c.sleepers[wake] = deadline
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.sleepers, wake)
	}()
	for left := d; left > 0 && ctx.Err() == nil; left = deadline - c.Now() {
		select {
		case <-ctx.Done():
		case <-wake:
		case <-time.After(left):
		}
	}
	return ctx.Err()
}

// Hold keeps the clock at 1x until release is called. It is for work that looks
// idle from outside, such as waiting for another program.
func (c *Clock) Hold() (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holds++
	return sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.holds--
	})
}

// Stir says that something has happened, so steps start small again.
func (c *Clock) Stir() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stirred = c.now()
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
		idle, changed, err := c.processes.Survey()
		if err != nil {
			return skips, err
		}
		if changed {
			c.Stir()
		}
		passed := c.Now() - from
		if idle && passed >= min(limit, stride) {
			break
		}
		if idle {
			if step := c.step(limit - passed); step > 0 {
				skips, busySince = append(skips, Skip{time.Now().UnixNano(), step}), time.Now()
			}
		}
		pause(min(max(time.Since(busySince)/4, shortPause), longPause))
	}
	return skips, ctx.Err()
}

// step skips up to limit, unless something holds the clock or a sleeper is due.
func (c *Clock) step(limit time.Duration) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.now()
	step := min(max((now-c.stirred)/stepShare, minStep), maxStep, limit)
	for _, deadline := range c.sleepers {
		step = min(step, deadline-now)
	}
	if c.holds > 0 || step <= 0 {
		return 0
	}
	c.processes.Skip(step)
	c.skipped += step
	for wake := range c.sleepers {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
	return step
}
