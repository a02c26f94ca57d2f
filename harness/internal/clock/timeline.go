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

// A Timeline turns wall times, such as those on log lines, into lab time.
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

// At is the lab time at a wall time.
func (t *Timeline) At(wall time.Time) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	steps, _ := slices.BinarySearch(t.walls, wall.UnixNano())
	return wall.Sub(t.origin) + t.skippedBefore(steps)
}

func (t *Timeline) skippedBefore(step int) time.Duration {
	if step == 0 {
		return 0
	}
	return t.totals[step-1]
}
