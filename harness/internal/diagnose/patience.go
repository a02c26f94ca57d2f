package diagnose

import (
	"slices"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/evidence"
)

const (
	// BootLimit is how long an instance may take to answer, and its user data to end.
	BootLimit = 10 * time.Minute
	// joinLimit is how long a node may stay out once nothing more is booting.
	joinLimit = 4 * time.Minute
	// crashLimit is how long a crash loop may last once nothing more is booting.
	crashLimit = time.Minute
	// spinning is how often one line has run in a loop that never sleeps, which no clock can skip.
	spinning = 20_000
)

// BootIsStuck reports whether waiting longer for user data to end would tell nothing.
func BootIsStuck(e evidence.Node) bool {
	return e.At.Sub(e.Launched) >= BootLimit || e.Trace != nil && e.Trace.Visits >= spinning
}

// WillNotJoin reports whether waiting longer would tell nothing, for a node whose
// probe has failed for so long. It goes by lab time alone, never by the host's.
func WillNotJoin(e evidence.Node, failingFor time.Duration) bool {
	switch {
	case e.EC2.Ended():
		return true
	case !e.Machine.Answers():
		return failingFor >= BootLimit
	case e.Booting() && !BootIsStuck(e):
		return false
	case e.Booting() && len(e.Journal.Changes("kubelet", evidence.Started)) == 0:
		return true
	}
	return KeepsCrashing(e, failingFor) || min(failingFor, sinceBoot(e)) >= joinLimit
}

// KeepsCrashing reports whether a daemon's crash loop has lasted, with no user data left that could end it.
func KeepsCrashing(e evidence.Node, failingFor time.Duration) bool {
	return !e.Booting() && slices.ContainsFunc(daemons(), func(d daemon) bool {
		loop := CrashLoop(e, d.unit)
		return len(loop) > 0 && min(failingFor, sinceBoot(e), loop.Last().At.Sub(loop[0].At)) >= crashLimit
	})
}

// sinceBoot is the time since a unit of the boot last began or ended.
func sinceBoot(e evidence.Node) time.Duration {
	changes := e.Journal.Where(func(line evidence.Entry) bool {
		return line.Change != "" && slices.Contains(evidence.BootUnits(), line.Unit)
	})
	return e.At.Sub(changes.Last().At)
}
