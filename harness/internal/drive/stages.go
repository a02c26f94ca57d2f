package drive

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/causes"
	"github.com/eksdrill/eksdrill/reports"
)

// stageTimes holds the wall time at which the node first finished each stage.
func (n *Node) stageTimes() map[reports.Stage]time.Time {
	host, known := n.host, n.history()
	times := map[reports.Stage]time.Time{}
	reach := func(stage reports.Stage, at time.Time) {
		if earlier, reached := times[stage]; !at.IsZero() && (!reached || at.Before(earlier)) {
			times[stage] = at
		}
	}
	for stage, lines := range map[reports.Stage][]Line{
		reports.StageLaunch:   host.Lines,
		reports.StageUserData: host.Find("systemd", "Finished cloud-final.service"),
		reports.StageRuntime:  host.Starts("containerd"),
		reports.StageKubelet:  host.Find("kubelet", "Started kubelet"),
		// Either answer shows that the API server knows who is asking.
		reports.StageAuthenticate: slices.Concat(host.Find("kubelet", "Caches populated"), host.Find("kubelet", "is forbidden")),
	} {
		for _, line := range lines {
			reach(stage, line.At)
		}
	}
	reach(reports.StageAuthenticate, known.registered)
	reach(reports.StageRegister, known.registered)
	if len(known.ready) > 0 {
		reach(reports.StageReady, known.ready[0].at)
	}
	for _, csr := range known.csrs {
		reach(reports.StageCertificate, csr.issued)
	}
	reach(reports.StagePod, known.podRunning)
	reach(reports.StageLogs, n.probe.firstPass)
	return times
}

// failedStage is where a node whose probe fails has stopped.
func (n *Node) failedStage() reports.Stage {
	host, known, reached := n.host, n.history(), n.stageTimes()
	kubelet, containerd := host.Units["kubelet"], host.Units["containerd"]
	switch {
	case host.Units == nil && known.last == nil:
		return reports.StageLaunch
	case containerd.Restarts > 0 || containerd.State == "failed":
		return reports.StageRuntime
	case kubelet.Restarts > 0 || kubelet.State == "failed" || len(host.Find("systemd", "kubelet.service: Failed")) > 0 && kubelet.State != "active":
		return reports.StageKubelet
	case kubelet.State == "inactive" && len(host.Starts("kubelet")) > 0:
		return reports.StageKubelet
	case known.last != nil:
	case len(host.Starts("kubelet")) == 0:
		return reports.StageUserData
	case reached[reports.StageKubelet].IsZero():
		return reports.StageKubelet
	case reached[reports.StageAuthenticate].IsZero():
		return reports.StageAuthenticate
	}
	switch {
	case known.object == nil:
		return reports.StageRegister
	case !IsReady(known.object):
		return reports.StageReady
	case reached[reports.StageCertificate].IsZero() || known.csrs[len(known.csrs)-1].State != Issued:
		return reports.StageCertificate
	case reached[reports.StagePod].IsZero():
		return reports.StagePod
	}
	return reports.StageLogs
}

// Diagnose says where and why a node has not joined.
func (n *Node) Diagnose(ctx context.Context) (causes.Diagnosis, error) {
	n.host.read = time.Time{}
	if _, err := n.Host(ctx); err != nil {
		return causes.Diagnosis{}, err
	}
	stage := n.failedStage()
	lines, err := n.evidence(ctx, stage)
	diagnosis := causes.Diagnose(stage, lines)
	failure := n.probe.last.Err()
	if diagnosis.Evidence == "" && len(lines) > 0 {
		diagnosis.Evidence = lines[len(lines)-1]
	} else if stage == reports.StageCertificate && failure != nil {
		diagnosis.Evidence = fmt.Sprintf("%v (%s)", failure, diagnosis.Evidence)
	}
	return diagnosis, err
}

func (n *Node) evidence(ctx context.Context, stage reports.Stage) ([]string, error) {
	var lines []string
	add := func(found ...Line) {
		for _, line := range found {
			lines = append(lines, line.String())
		}
	}
	host, known := n.host, n.history()
	switch stage {
	case reports.StageLaunch:
		return []string{"SSM does not accept commands for " + n.ID}, nil
	case reports.StageUserData:
		state := fmt.Sprintf("cloud-final.service is %s, and kubelet.service %s", host.Units["cloud-final"].State, host.Units["kubelet"].State)
		return append([]string{state}, host.BootOutput()...), nil
	case reports.StageRuntime:
		add(host.Find("systemd", "containerd.service: Failed")...)
		add(host.Find("containerd", "")...)
	case reports.StageReady:
		condition := readyCondition(known.object)
		return []string{fmt.Sprintf("Ready=%s: %s", condition.Status, condition.Message)}, nil
	case reports.StageCertificate:
		if len(known.csrs) > 0 {
			return []string{known.csrs[len(known.csrs)-1].String()}, nil
		}
		return []string{"the node has made no CSR"}, nil
	case reports.StagePod, reports.StageLogs:
		lines = []string{fmt.Sprint("probe: ", n.probe.last.Err())}
		add(host.Find("kubelet", "Error syncing pod")...)
	default:
		add(host.Find("systemd", "kubelet.service: Failed")...)
		add(host.Find("kubelet", "")...)
		if host.Units["kubelet"].State == "inactive" {
			add(host.Find("systemd", "Stopped kubelet.service")...)
		}
	}
	if stage != reports.StageAuthenticate || n.cluster.Lab == nil {
		return lines, nil
	}
	log, err := n.cluster.Lab.Log(ctx, "aws-iam-authenticator")
	var denials []string
	for line := range strings.Lines(log) {
		if strings.Contains(line, "access denied") && (strings.Contains(line, n.ID) || strings.Contains(line, "sts getCallerIdentity")) {
			denials = []string{"aws-iam-authenticator: " + strings.TrimSpace(line)}
		}
	}
	return append(denials, lines...), err
}

// Hopeless reports whether waiting longer for the node to join would tell nothing:
// it has crashed so many times, or kubelet has been running for grace without getting in.
func (n *Node) Hopeless(ctx context.Context, crashes int, grace time.Duration) (bool, error) {
	c := n.cluster
	if known := n.history(); c.Now()-n.LaunchedAt() < 5*time.Second || !known.registered.IsZero() && c.Now()-c.timeline.At(known.registered) < grace {
		return false, nil // spare a healthy join the look
	}
	host, err := n.Host(ctx)
	starts := host.Starts("kubelet")
	stalled := len(starts) > 0 && c.Now()-c.timeline.At(starts[len(starts)-1].At) >= grace
	return host.Crashes() >= crashes && !host.Booting() || host.Crashes() >= 3*crashes || stalled && !host.Booting(), err
}
