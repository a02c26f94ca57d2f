package trial

import (
	"regexp"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/cluster"
	"github.com/eksdrill/eksdrill/harness/internal/diagnose"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/reports"
)

// stageTimes holds when the node first finished each stage.
func stageTimes(e evidence.Node) map[reports.Stage]time.Time {
	times := map[reports.Stage]time.Time{}
	reach := func(stage reports.Stage, at time.Time) {
		if earlier, reached := times[stage]; !at.IsZero() && (!reached || at.Before(earlier)) {
			times[stage] = at
		}
	}
	for stage, lines := range map[reports.Stage]evidence.Journal{
		reports.StageLaunch:       e.Journal,
		reports.StageUserData:     e.Journal.Changes("cloud-final", evidence.Started),
		reports.StageRuntime:      e.Journal.Changes("containerd", evidence.Started),
		reports.StageKubelet:      e.Journal.Find("kubelet", "Started kubelet"),
		reports.StageAuthenticate: diagnose.Authenticated(e.Journal),
	} {
		if len(lines) > 0 {
			reach(stage, lines[0].At)
		}
	}
	reach(reports.StageAuthenticate, e.Kubernetes.Registered)
	reach(reports.StageRegister, e.Kubernetes.Registered)
	reach(reports.StageReady, e.Kubernetes.FirstReady)
	for _, csr := range e.Kubernetes.CSRs {
		reach(reports.StageCertificate, csr.Signed)
	}
	reach(reports.StagePod, e.Kubernetes.PodRan)
	if e.Probe != nil {
		reach(reports.StageLogs, e.Probe.FirstPass)
	}
	return times
}

// telling matches the error lines worth a place on a timeline. A healthy kubelet
// logs a dozen others as it starts.
var telling = regexp.MustCompile(`TLS handshake error|command failed|Unable to register node|failed to get sandbox image|^Error|level=fatal`)

func journalEvents(e evidence.Node) (events []cluster.Event) {
	lanes := map[string]reports.Lane{"cloud-final": reports.LaneInstance, "containerd": reports.LaneContainerd, "kubelet": reports.LaneKubelet}
	states := map[evidence.Change]reports.State{
		evidence.Starting: reports.Waiting, evidence.Started: reports.Up, evidence.Stopping: reports.Waiting, evidence.Failed: reports.Down,
	}
	quoted := map[string]bool{"": true}
	for _, line := range e.Journal {
		event := cluster.Event{At: line.At, Instance: e.Instance, Lane: lanes[line.Unit], State: states[line.Change], Quote: line.Quote}
		event.Text = evidence.Cut(event.Text, 700)
		if event.Lane != "" && event.State != "" {
			events = append(events, event)
		} else if event.Lane = lanes[line.Source]; event.Lane != "" {
			if kind := telling.FindString(event.Text); !quoted[kind] {
				quoted[kind] = true
				events = append(events, event)
			}
		}
	}
	return events
}

// csrEvents follows each CSR for as long as it is the newest: an older one's key is gone.
func csrEvents(instance string, csrs []evidence.CSR) (events []cluster.Event) {
	for i, csr := range csrs {
		add := func(at time.Time, state reports.State, text string) {
			if !at.IsZero() && (i == len(csrs)-1 || at.Before(csrs[i+1].Created)) {
				quote := evidence.Told("%s %s", csr.Name, text)
				events = append(events, cluster.Event{At: at, Instance: instance, Lane: reports.LaneCSRs, State: state, Quote: quote})
			}
		}
		add(csr.Created, reports.Waiting, "Pending, from "+csr.Requester)
		add(csr.Decided, reports.Waiting, strings.TrimSuffix(string(csr.State), ",Issued"))
		add(csr.Signed, reports.Up, "Issued")
	}
	return events
}
