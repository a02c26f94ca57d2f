package lab

import (
	"slices"
	"sync"
	"time"
)

// An Act is something that a model decided, or a delay that it set.
type Act struct {
	What string
	// At is the lab's date at its end, and Took is zero for a decision.
	At   time.Time
	Took time.Duration
}

// A Report tells what shaped a lab's time, besides the real programs' own waits.
type Report struct {
	Acts []Act
	// Held is the wall time for which each program kept the clock at 1x.
	Held map[string]time.Duration
}

// A ledger is where the fakes write down what they do, whatever the scenario.
type ledger struct {
	now func() time.Time

	mu   sync.Mutex
	acts []Act
}

func (l *ledger) note(what string, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acts = append(l.acts, Act{what, l.now(), took})
}

func (l *ledger) all() []Act {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.acts)
}
