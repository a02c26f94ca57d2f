package diagnose

import (
	"regexp"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/reports"
)

type daemon struct {
	unit  string
	stage reports.Stage
}

func daemons() []daemon {
	return []daemon{{"containerd", reports.StageRuntime}, {"kubelet", reports.StageKubelet}}
}

// stoppedAt is the first stage that a node which does not serve fails now, or ""
// if the evidence does not tell. What failed earlier and has passed does not count.
func stoppedAt(e evidence.Node) reports.Stage {
	kubeletRan := len(e.Journal.Changes("kubelet", evidence.Started)) > 0
	switch {
	case e.EC2.PoweredOff() && !kubeletRan:
		return reports.StageUserData
	case e.EC2.Ended():
		return reports.StageLaunch
	case e.Machine != nil && !e.Machine.Answers() && !e.Kubernetes.HasNode():
		return reports.StageLaunch
	case e.Probe != nil && e.Probe.Workload:
		return reports.StagePod
	}
	// Stopping containerd stops a kubelet that requires it, and it is kubelet that people miss.
	bothStopped := wasStopped(e, "containerd") && wasStopped(e, "kubelet")
	for _, d := range daemons() {
		if isFailing(e, d.unit) || wasStopped(e, d.unit) && (!bothStopped || d.unit == "kubelet") {
			return d.stage
		}
	}
	if e.Kubernetes.HasNode() {
		return stageInCluster(e)
	}
	switch {
	case e.Journal == nil || e.Kubernetes == nil:
		return ""
	case !kubeletRan:
		return reports.StageUserData
	case len(runningKubelet(e).Find("kubelet", "Started kubelet")) == 0:
		return reports.StageKubelet
	case !isAuthenticated(e):
		return reports.StageAuthenticate
	}
	return reports.StageRegister
}

// stageInCluster is for a node that is registered, with both daemons up.
func stageInCluster(e evidence.Node) reports.Stage {
	k := e.Kubernetes
	switch {
	case isRefusedNow(e):
		return reports.StageAuthenticate
	case k.Ready != "True":
		return reports.StageReady
	case len(k.CSRs) == 0 || k.CSRs[len(k.CSRs)-1].State != evidence.Issued:
		return reports.StageCertificate
	case e.Probe == nil:
		return ""
	case !k.PodRuns:
		return reports.StagePod
	}
	return reports.StageLogs
}

func wasStopped(e evidence.Node, unit string) bool {
	return e.Unit(unit).State == "inactive" && len(e.Journal.Changes(unit, evidence.Started)) > 0
}

func isFailing(e evidence.Node, unit string) bool {
	state := e.Unit(unit)
	return state.State == "failed" || strings.HasPrefix(state.SubState, "auto-restart") || len(CrashLoop(e, unit)) > 1
}

// crashGap is the longest time between two failures of one crash loop.
const crashGap = 30 * time.Second

// CrashLoop returns the failures of a unit that follow closely on each other, up to now.
func CrashLoop(e evidence.Node, unit string) evidence.Journal {
	failures := e.Journal.Changes(unit, evidence.Failed)
	first, next := len(failures), e.At
	for first > 0 && next.Sub(failures[first-1].At) <= crashGap {
		first--
		next = failures[first].At
	}
	return failures[first:]
}

// runningKubelet is what the newest process of kubelet has logged.
func runningKubelet(e evidence.Node) evidence.Journal {
	lines := e.Journal.Find("kubelet", "")
	return lines.Where(func(line evidence.Entry) bool { return line.PID == lines.Last().PID })
}

// lately is how far back kubelet's errors count as present. It repeats each one well within that.
const lately = 45 * time.Second

func recentKubelet(e evidence.Node) evidence.Journal {
	return runningKubelet(e).Since(e.At.Add(-lately))
}

var (
	// Either answer shows that the API server knows who is asking.
	knownCaller = regexp.MustCompile(`Caches populated|is forbidden|Successfully registered node`)
	refusal     = regexp.MustCompile(`Unauthorized|provide credentials|getting credentials|x509: |dial tcp|proxyconnect`)
	// These are the calls that kubelet makes to the API server again and again.
	heartbeat = regexp.MustCompile(`(?i)\blease\b|node status|register node`)
)

// Authenticated returns the lines which show that the API server knew who kubelet was.
func Authenticated(journal evidence.Journal) evidence.Journal {
	return journal.Where(func(line evidence.Entry) bool { return line.Source == "kubelet" && knownCaller.MatchString(line.Text) })
}

func isAuthenticated(e evidence.Node) bool {
	return len(Authenticated(runningKubelet(e))) > 0 && !isRefusedNow(e)
}

// isRefusedNow reports whether kubelet's latest calls have not got through.
func isRefusedNow(e evidence.Node) bool {
	recent := recentKubelet(e)
	refused := recent.Where(func(line evidence.Entry) bool {
		return refusal.MatchString(line.Text) && heartbeat.MatchString(line.Text)
	})
	return len(refused) > 0 && refused.Last().At.After(Authenticated(recent).Last().At)
}
