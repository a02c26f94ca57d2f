package clock

import (
	"slices"
	"sync"
	"time"
)

// A Skip is one step of a Clock.
type Skip struct {
	WallNanos int64
	By        time.Duration
}

// A Timeline turns wall times, at which a process outside the lab saw something, into lab time.
type Timeline struct {
	origin time.Time

	mu     sync.Mutex
	walls  []int64
	totals []time.Duration // skipped up to and with walls[i]
}

// NewTimeline starts lab time at origin.
func NewTimeline(origin time.Time) *Timeline { return &Timeline{origin: origin} }

// Add takes in the steps that a Clock has made, in order.
func (t *Timeline) Add(skips []Skip) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, skip := range skips {
		t.totals = append(t.totals, t.skippedBefore(len(t.totals))+skip.By)
		t.walls = append(t.walls, skip.WallNanos)
	}
}

// Moment is what the clocks in the lab showed at a wall time. No time stays no time.
func (t *Timeline) Moment(wall time.Time) time.Time {
	if wall.IsZero() {
		return wall
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	steps, _ := slices.BinarySearch(t.walls, wall.UnixNano())
	return wall.Add(t.skippedBefore(steps))
}

// Elapsed is the lab time from the origin to a moment.
func (t *Timeline) Elapsed(moment time.Time) time.Duration { return moment.Sub(t.origin) }

// At is the lab time from the origin to a wall time.
func (t *Timeline) At(wall time.Time) time.Duration { return t.Elapsed(t.Moment(wall)) }

func (t *Timeline) skippedBefore(step int) time.Duration {
	if step == 0 {
		return 0
	}
	return t.totals[step-1]
}
