package trial

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/eksdrill/eksdrill/harness/internal/backend"
	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/harness/internal/fault"
	"github.com/eksdrill/eksdrill/harness/internal/image"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/reports"
)

func TestMain(m *testing.M) {
	backend.Supervise()
	os.Exit(m.Run())
}

// One test process may run hundreds of trials, so none may leave a goroutine.
func TestATrialRunsFromDataWithoutGinkgo(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs a lab, which -short leaves out")
	}
	// When the server hangs up on an exec first, spdystream holds the close error for
	// a second, longer than goleak waits. A connection left open shows in other goroutines.
	closedExec := goleak.IgnoreTopFunction("github.com/moby/spdystream.(*Connection).shutdown")
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent(), closedExec)
	ctx := t.Context()
	usual, err := image.Load(image.Default)
	options := Options{Settings: settings.Defaults(), Image: usual, Record: reports.Trial{
		DeadlineSeconds: 1200, Expected: reports.Expectation{Heals: true, BudgetSeconds: 300},
	}}
	if err := errors.Join(err, backend.PrepareLab(ctx, &options.Settings, []image.Image{usual}, nil, os.Stderr)); err != nil {
		t.Fatal(err)
	}
	outage := lab.Fault{Call: lab.Call{Caller: options.Settings.NodeRole, Service: "ec2"}, Effect: "fail", For: 40 * time.Second}
	run := New(options)
	run.Fail(steps(
		func() error { return run.Open(ctx) },
		func() error { return run.Admit(ctx, run.Cluster.RoleARN()) },
		func() error {
			return run.RunFaults(ctx, boot.Changes{}, []fault.Fault{
				{Kind: fault.BreakAWS, On: fault.BeforeLaunch, AWS: outage},
				{Kind: fault.Kill, On: fault.OnCSR, Unit: "kubelet"},
				{Kind: fault.Restart, On: fault.OnServing, Unit: "containerd"},
			})
		},
	))
	run.Complete(ctx)
	record := run.Close(ctx)
	if status, why := record.Judge(); status != reports.Pass {
		t.Fatal(why)
	}
	proved := slices.DeleteFunc(record.Faults(), func(f reports.Fault) bool { return f.Proof == "" })
	if node := record.Nodes[1]; len(proved) != 3 || *node.Restarts != (reports.Restarts{Kubelet: 1, Containerd: 1}) || *record.OutOfServiceSeconds < 55 {
		t.Errorf("it proved %v, counted %+v, and was out for %v s", proved, node.Restarts, *record.OutOfServiceSeconds)
	}
	if !slices.Contains(record.RestsOn, outage.Describe()) {
		t.Errorf("it rests on %v", record.RestsOn)
	}
	// The stages come from the journal and from the API, and meet on the lab's clock.
	stages := record.Nodes[1].Stages
	if len(stages) != len(reports.Stages()) || stages[reports.StageKubelet] < 40 || stages[reports.StageKubelet] > stages[reports.StageCertificate]-15 {
		t.Errorf("the stages are %v", stages)
	}
}
