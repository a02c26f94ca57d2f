package drive

import (
	"cmp"
	"context"

	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/assets"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/reports"
)

// An event is a reports.Event whose time is still wall time.
type event struct {
	at       time.Time
	instance string
	lane     reports.Lane
	state    reports.State
	text     string
}

func (c *Cluster) note(e event) { c.events = append(c.events, e) }

// Seconds is a duration as records hold it.
func Seconds(d time.Duration) float64 { return math.Round(d.Seconds()*1000) / 1000 }

// Record fills in what the cluster knows of a trial, and returns the files of
// the image that its nodes read.
func (c *Cluster) Record(ctx context.Context, trial *reports.Trial) (filesRead []string) {
	trial.LabSeconds = Seconds(c.Now())
	c.describe(trial)
	events := slices.Clone(c.events)
	for _, n := range c.nodes {
		n.Preserve(ctx)
		trial.Nodes, events, filesRead = append(trial.Nodes, n.record()), append(events, n.events()...), append(filesRead, n.filesRead...)
	}
	slices.SortStableFunc(events, func(a, b event) int { return a.at.Compare(b.at) })
	for _, e := range events {
		trial.Events = append(trial.Events, reports.Event{At: Seconds(c.timeline.At(e.at)), Instance: e.instance, Lane: e.lane, State: e.state, Text: e.text})
	}
	slices.Sort(filesRead)
	return slices.Compact(filesRead)
}

func (c *Cluster) describe(trial *reports.Trial) {
	trial.Backend, trial.Clock = c.Settings.Backend, "real-time"
	trial.Replaced = append(slices.Clone(c.Plan.Replaced), trial.Replaced...)
	if c.Lab == nil {
		trial.Image, trial.Real = c.Plan.AMI, []string{"whatever answers at the cluster's and AWS's endpoints", "the AMI " + c.Plan.AMIName}
		return
	}
	if trial.Image = c.Image.Name; c.Lab.RealtimeReason != "" {
		trial.Clock += ": " + c.Lab.RealtimeReason
	} else if !c.Settings.Realtime {
		trial.Clock = "fast-forward"
	}
	programs := []string{"aws-iam-authenticator", "aws-cloud-controller-manager", c.Image.Kubelet, "containerd", "runc"}
	if c.Settings.Backend == settings.Local {
		programs = append([]string{"etcd", "kube-apiserver", "kube-controller-manager"}, programs...)
	} else {
		trial.Real = append(trial.Real, "kind's control plane")
	}
	for _, program := range programs {
		trial.Real = append(trial.Real, c.Describe(program))
	}
	trial.Real = append(trial.Real, "systemd and journald")
	trial.Modelled = append([]string{
		"the AWS APIs: EC2, IMDS, STS, EKS, Auto Scaling and SSM",
		"EKS's CSR approver and signer",
		"the AMI's units and boot programs (cloud-init, bootstrap.sh, nodeadm), where the image has none of its own",
		"pod networking and cgroup limits, which are left out",
	}, trial.Modelled...)
}

// Describe names a program, with its version if the pinned one is what runs.
func (c *Cluster) Describe(program string) string {
	name := strings.TrimSuffix(program, "-1.36")
	if c.Image.Carries(name) {
		return name + " (the image's own)"
	}
	if filepath.Base(c.Settings.Programs[program]) == program {
		return name + " (from --assets)"
	}
	return name + " " + assets.Version(program)
}

func (n *Node) record() reports.Node {
	c, known := n.cluster, n.history()
	record := reports.Node{Instance: n.ID, Control: n.Control, Stages: map[reports.Stage]float64{}}
	for stage, at := range n.stageTimes() {
		record.Stages[stage] = max(0, Seconds(c.timeline.At(at)-n.LaunchedAt()))
	}
	for _, csr := range known.csrs {
		record.CSRs = append(record.CSRs, reports.CSR{At: Seconds(c.CreatedAt(csr)), Requester: csr.Requester, State: csr.State})
	}
	for _, change := range known.ready {
		// What follows a termination depends on how long the trial happens to last.
		if n.ended.IsZero() || change.at.Before(n.ended) {
			record.Ready = append(record.Ready, change.ready)
		}
	}
	if object := known.last; object != nil {
		info := object.Status.NodeInfo
		record.Name = object.Name
		record.Facts = map[string]string{"kernel": info.KernelVersion, "operating system": info.OSImage, "container runtime": info.ContainerRuntimeVersion, "kubelet": info.KubeletVersion}
		for resource, quantity := range object.Status.Allocatable {
			if !quantity.IsZero() {
				record.Facts["allocatable "+string(resource)] = quantity.String()
			}
		}
	}
	return record
}

// telling matches the error lines worth a place on a timeline. A healthy kubelet
// logs a dozen others as it starts.
var telling = regexp.MustCompile(`TLS handshake error|command failed|Unable to register node|failed to get sandbox image|^Error|level=fatal`)

func (n *Node) events() []event {
	var events []event
	add := func(at time.Time, lane reports.Lane, state reports.State, text string) {
		if !at.IsZero() {
			events = append(events, event{at, n.ID, lane, state, text})
		}
	}
	quoted := map[string]bool{}
	for _, line := range n.host.Lines {
		if lane, state := unitChange(line); state != "" {
			add(line.At, lane, state, line.Text)
		} else if kind := telling.FindString(line.Text); kind != "" && !quoted[kind] && (line.Source == "kubelet" || line.Source == "containerd") {
			quoted[kind] = true
			add(line.At, reports.Lane(line.Source), "", line.Text)
		}
	}
	return append(events, csrEvents(n.ID, n.history().csrs)...)
}

// unitChange reads a line of systemd's as a change in a lane.
func unitChange(line Line) (reports.Lane, reports.State) {
	for unit, lane := range map[string]reports.Lane{"cloud-final": reports.LaneInstance, "containerd": reports.LaneContainerd, "kubelet": reports.LaneKubelet} {
		if line.Source != "systemd" || !strings.Contains(line.Text, unit+".service") {
			continue
		}
		switch verb, _, _ := strings.Cut(line.Text, " "); {
		case verb == "Started" || verb == "Finished":
			return lane, reports.Up
		case verb == "Starting" || verb == "Stopping":
			return lane, reports.Waiting
		case strings.Contains(line.Text, "Failed with result"):
			return lane, reports.Down
		}
	}
	return "", ""
}

// csrEvents follows each CSR for as long as it is the newest: an older one's key is gone.
func csrEvents(instance string, csrs []CSR) []event {
	var events []event
	for i, csr := range csrs {
		for _, e := range []event{
			{csr.created, instance, reports.LaneCSRs, reports.Waiting, csr.Name + " Pending, from " + csr.Requester},
			{csr.approved, instance, reports.LaneCSRs, reports.Waiting, csr.Name + " Approved"},
			{csr.issued, instance, reports.LaneCSRs, reports.Up, csr.Name + " Issued"},
		} {
			if !e.at.IsZero() && (i == len(csrs)-1 || e.at.Before(csrs[i+1].created)) {
				events = append(events, e)
			}
		}
	}
	return events
}

// SaveLogs writes every log that can be had into dir, with secrets taken out. Call it after Record.
func (c *Cluster) SaveLogs(ctx context.Context, dir string) error {
	logs := map[string]string{}
	if c.Lab != nil {
		logs, _ = c.Lab.Logs(ctx) // a lab that has died has said why already
		return WriteLogs(dir, logs)
	}
	for _, n := range c.nodes {
		for _, line := range n.host.Lines {
			logs[n.ID] += line.At.UTC().Format(time.RFC3339Nano) + " " + line.String() + "\n"
		}
	}
	return WriteLogs(dir, logs)
}

// WriteLogs writes a file for each log, with secrets taken out.
func WriteLogs(dir string, logs map[string]string) error {
	failures := []error{os.MkdirAll(dir, 0o755)}
	for name, log := range logs {
		failures = append(failures, os.WriteFile(filepath.Join(dir, name+".log"), []byte(reports.Redact(log)), 0o644))
	}
	return cmp.Or(failures...)
}
