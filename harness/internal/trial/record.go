package trial

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/assets"
	"github.com/eksdrill/eksdrill/harness/internal/cluster"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/reports"
)

// describe says what the trial ran on.
func (t *Trial) describe() {
	record, plan, s := &t.Record, t.Cluster.Plan, t.Options.Settings
	record.Backend, record.Clock = s.Backend, "real-time"
	record.Replaced = slices.Concat(plan.Replaced, record.Replaced)
	if t.Lab == nil {
		record.Image = plan.AMI
		record.Real = []string{"whatever answers at the cluster's and AWS's endpoints", "the AMI " + plan.AMIName}
		return
	}
	record.Image = t.Options.Image.Name
	if t.fastForwards() {
		record.Clock = "fast-forward"
	} else if t.Lab.RealtimeReason != "" {
		record.Clock += ": " + t.Lab.RealtimeReason
	}
	programs := []string{"aws-iam-authenticator", "aws-cloud-controller-manager", t.Options.Image.Kubelet, "containerd", "runc"}
	if s.Backend == settings.Local {
		programs = append([]string{"etcd", "kube-apiserver", "kube-controller-manager"}, programs...)
	} else {
		record.Real = append(record.Real, "kind's control plane")
	}
	for _, program := range programs {
		record.Real = append(record.Real, t.DescribeProgram(program))
	}
	record.Real = append(record.Real, "systemd and journald")
	record.Modelled = append([]string{
		"the AWS APIs: EC2, IMDS, STS, EKS, Auto Scaling and SSM",
		"EKS's CSR approver and signer",
		"the AMI's units and boot programs (cloud-init, bootstrap.sh, nodeadm), where the image has none of its own",
		"pod networking and cgroup limits, which are left out",
	}, record.Modelled...)
}

// DescribeProgram names a program, with its version if the pinned one is what runs.
func (t *Trial) DescribeProgram(program string) string {
	name := strings.TrimSuffix(program, "-1.36")
	if t.Options.Image.Carries(name) {
		return name + " (the image's own)"
	}
	if filepath.Base(t.Options.Settings.Programs[program]) == program {
		return name + " (from --assets)"
	}
	return name + " " + assets.Version(program)
}

// recordLab adds what the lab's models did, and what held its clock.
func (t *Trial) recordLab(ctx context.Context) {
	if t.Lab == nil {
		return
	}
	report, err := t.Lab.Report(ctx)
	t.spoil(err)
	for _, what := range slices.Sorted(maps.Keys(report.Held)) {
		if held := report.Held[what]; held >= 100*time.Millisecond {
			t.Record.HeldBy = append(t.Record.HeldBy, reports.Share{What: t.Filter.Text(what), Seconds: reports.Seconds(held)})
		}
	}
	slices.SortStableFunc(t.Record.HeldBy, func(a, b reports.Share) int { return cmp.Compare(b.Seconds, a.Seconds) })
	t.recordModels(t.modelActs(report))
}

func (t *Trial) modelActs(report lab.Report) (acts []modelAct) {
	for _, act := range report.Acts {
		end := t.Clock.Elapsed(act.At)
		acts = append(acts, modelAct{act.What, end - act.Took, end})
	}
	return acts
}

// RestsOn lists what a lab's models have decided or delayed, since the first fault or the launch.
func (t *Trial) RestsOn(ctx context.Context) ([]string, error) {
	report, err := t.Lab.Report(ctx)
	return t.restsOn(t.modelActs(report)), err
}

// A modelAct is something that a model did, or delayed, between two lab times.
type modelAct struct {
	what       string
	begin, end time.Duration
}

func (f *Flow) restsOn(acts []modelAct) (reasons []string) {
	from := f.since.lab
	if f.faults != nil {
		from = time.Duration(f.faults[0].At * float64(time.Second))
	}
	for _, act := range acts {
		if act.end >= from && !slices.Contains(reasons, act.what) {
			reasons = append(reasons, act.what)
		}
	}
	return reasons
}

// recordModels labels the result with what the models did.
func (f *Flow) recordModels(acts []modelAct) {
	f.Record.RestsOn = f.restsOn(acts)
	slices.SortStableFunc(acts, func(a, b modelAct) int { return cmp.Compare(a.begin, b.begin) })
	filled, covered := map[string]time.Duration{}, f.since.lab
	for _, act := range acts {
		// Two delays at once fill the time only once.
		if end := min(act.end, f.recovered.lab); end > max(act.begin, covered) {
			filled[act.what] += end - max(act.begin, covered)
			covered = end
		}
	}
	if f.Record.Outcome != reports.Recovered {
		return
	}
	for _, what := range f.Record.RestsOn {
		seconds := reports.Seconds(filled[what])
		if seconds >= 1 {
			f.Record.ModelTimes = append(f.Record.ModelTimes, reports.Share{What: what, Seconds: seconds})
		}
		if seconds >= 1 && seconds > *f.Record.RecoverySeconds/2 {
			f.Record.ModelInput = cmp.Or(f.Record.ModelInput, what)
		}
	}
}

func (t *Trial) recordNodes(ctx context.Context) {
	events := t.Cluster.Events()
	if t.webhook != nil {
		events = append(events, t.webhook.events(ctx)...)
	}
	for _, node := range t.Cluster.Nodes() {
		e := node.Known()
		t.Record.Nodes = append(t.Record.Nodes, t.recordNode(node, e))
		events = slices.Concat(events, journalEvents(e), csrEvents(e.Instance, e.Kubernetes.CSRs))
		if e.Trace != nil {
			t.StoodIn = append(t.StoodIn, e.Trace.StoodIn...)
		}
	}
	for _, detail := range t.StoodIn {
		t.noteReplaced("the cluster's " + detail + " in the user data")
	}
	slices.SortStableFunc(events, func(a, b cluster.Event) int { return a.At.Compare(b.At) })
	for _, e := range events {
		t.Record.Events = append(t.Record.Events, reports.Event{
			At: reports.Seconds(t.Clock.Elapsed(e.At)), Instance: e.Instance, Lane: e.Lane, State: e.State,
			Text: t.Filter.Quote(e.Quote).Text, Origin: e.Origin,
		})
	}
}

func (t *Trial) recordNode(node *cluster.Node, e evidence.Node) reports.Node {
	record := reports.Node{
		Instance: node.ID, Name: e.Kubernetes.Name, Control: node.Control,
		Stages: map[reports.Stage]float64{}, Ready: node.Readiness(), Facts: node.Facts(),
	}
	for stage, at := range stageTimes(e) {
		record.Stages[stage] = max(0, reports.Seconds(at.Sub(e.Launched)))
	}
	for _, csr := range e.Kubernetes.CSRs {
		at := reports.Seconds(t.Clock.Elapsed(csr.Created))
		record.CSRs = append(record.CSRs, reports.CSR{At: at, Requester: csr.Requester, State: string(csr.State)})
	}
	if e.Journal != nil {
		restarts := func(unit string) int { return max(0, len(e.Journal.Changes(unit, evidence.Started))-1) }
		record.Restarts = &reports.Restarts{Kubelet: restarts("kubelet"), Containerd: restarts("containerd")}
	}
	return record
}
