package clock

import (
	"context"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

// resting is a lab in which nothing ever happens.
type resting struct{ skipped time.Duration }

func (*resting) Survey() (busy string, changed bool, err error) { return "", false, nil }
func (*resting) Follow(context.Context, *Clock, Machine)        {}
func (r *resting) Skip(d time.Duration)                         { r.skipped += d }

// advance lets d of lab time pass, and returns the steps that it took.
func advance(t *testing.T, c *Clock, d time.Duration) (all []Skip) {
	t.Helper()
	for end := c.Now() + d; c.Now() < end; {
		skips, err := c.Advance(t.Context(), end-c.Now())
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, skips...)
	}
	return all
}

func TestStepsGrowWhileNothingHappens(t *testing.T) {
	c := New(&resting{})
	skips := advance(t, c, 15*time.Minute)
	if first, middle := skips[0].By, skips[len(skips)/2].By; first > 2*minStep || middle != maxStep || len(skips) > 250 {
		t.Errorf("%d steps, the first of %s and a middle one of %s", len(skips), first, middle)
	}
	c.NoteActivity()
	if next := advance(t, c, time.Second)[0].By; next > 2*minStep {
		t.Errorf("the step after an event is %s", next)
	}
}

// A fake that is answering a request looks idle, and its caller would time out.
func TestNothingIsSkippedWhileTheClockIsHeld(t *testing.T) {
	processes := &resting{}
	c := New(processes)
	release := c.Hold()
	if skips, _ := c.Advance(t.Context(), time.Hour); skips != nil || processes.skipped != 0 {
		t.Errorf("skipped %s", processes.skipped)
	}
	release()
	if advance(t, c, time.Minute); processes.skipped == 0 {
		t.Error("skipped nothing after the release")
	}
}

func TestNoStepPassesASleepersDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(&resting{})
		c.skipped = time.Hour // so that steps are at their longest
		woke := make(chan time.Duration, 1)
		go func() {
			_ = c.Sleep(t.Context(), 15*time.Second)
			woke <- c.Now()
		}()
		for synctest.Wait(); len(woke) == 0; synctest.Wait() {
			_, _ = c.survey()
			c.step(time.Hour)
		}
		if at := <-woke; at != time.Hour+15*time.Second {
			t.Errorf("woke at %s", at)
		}
	})
}

func TestATimelineAddsWhatWasSkippedBefore(t *testing.T) {
	random, origin := rand.New(rand.NewPCG(3, 4)), time.Unix(1700000000, 0)
	timeline := NewTimeline(origin)
	want := map[time.Duration]time.Duration{}
	var wall, skipped time.Duration
	for range 1000 {
		wall += time.Duration(2 + random.IntN(1e6))
		by := time.Duration(random.IntN(1e9))
		timeline.Add([]Skip{{origin.Add(wall).UnixNano(), by}})
		want[wall-1], want[wall+1] = wall-1+skipped, wall+1+skipped+by
		skipped += by
	}
	for wall, lab := range want {
		if got := timeline.At(origin.Add(wall)); got != lab {
			t.Fatalf("%s of wall time is %s of lab time, want %s", wall, got, lab)
		}
	}
}
