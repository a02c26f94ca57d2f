package drive

import (
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/eksdrill/eksdrill/harness/internal/backend"
	"github.com/eksdrill/eksdrill/harness/internal/image"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/reports"
)

func TestMain(m *testing.M) {
	backend.Supervise()
	os.Exit(m.Run())
}

// One test process may run hundreds of trials.
func TestATrialLeavesNoGoroutine(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs a lab, which -short leaves out")
	}
	// When the server hangs up on an exec first, spdystream holds the close error for
	// a second, longer than goleak waits. A connection left open shows in other goroutines.
	closedExec := goleak.IgnoreTopFunction("github.com/moby/spdystream.(*Connection).shutdown")
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent(), closedExec)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx := t.Context()
	usual, err := image.Load(image.Default)
	must(err)
	options := Options{Settings: settings.Defaults(), Image: usual}
	must(backend.PrepareLab(ctx, &options.Settings, []image.Image{usual}, nil, os.Stderr))
	c, err := Open(ctx, options)
	must(err)
	defer func() { must(c.Close(ctx)) }()
	must(c.Admit(ctx, c.Owner, c.NodeRole()))
	nodes, err := c.Launch(ctx, Launch{UserData: c.Script().Parts(usual.Family)})
	must(err)
	_, err = c.Until(ctx, 5*time.Minute, func() (bool, error) {
		probe, err := nodes[0].Probe(ctx)
		return probe.Err() == nil, err
	})
	must(err)

	// The stages come from the journal and from the API, and meet on the lab's clock.
	var trial reports.Trial
	c.Record(ctx, &trial)
	stages := trial.Nodes[0].Stages
	if len(stages) != len(reports.Stages()) || stages[reports.StageCertificate] < 15 || stages[reports.StageKubelet] > stages[reports.StageCertificate]-15 {
		t.Errorf("the stages are %v", stages)
	}
}
