package clock

import (
	"context"
	"sync"
	"time"
)

// minPause is far more than a busy host keeps a process waiting.
const minPause = 5 * time.Second

// Pauses notices when this process is stopped, as by SIGSTOP or a debugger.
type Pauses struct {
	mu      sync.Mutex
	beat    time.Time
	longest time.Duration
}

// WatchForPauses watches until ctx ends.
func WatchForPauses(ctx context.Context) *Pauses {
	p := &Pauses{beat: time.Now()}
	go func() {
		for beats := time.Tick(time.Second); ctx.Err() == nil; {
			select {
			case <-beats:
				p.Longest()
			case <-ctx.Done():
			}
		}
	}()
	return p
}

// Note takes in a wait that should have been short.
func (p *Pauses) Note(wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if wait >= minPause {
		p.longest = max(p.longest, wait)
	}
}

// Longest is the longest pause so far, or 0.
func (p *Pauses) Longest() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if gap := time.Since(p.beat); gap >= minPause {
		p.longest = max(p.longest, gap)
	}
	p.beat = time.Now()
	return p.longest
}
