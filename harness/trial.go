package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/onsi/ginkgo/v2"
	"k8s.io/klog/v2"

	"github.com/eksdrill/eksdrill/harness/internal/backend"
	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/harness/internal/image"
	"github.com/eksdrill/eksdrill/harness/internal/runner"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
	"github.com/eksdrill/eksdrill/harness/internal/trial"
	"github.com/eksdrill/eksdrill/reports"
)

// cleanUpTimeout replaces Ginkgo's 30 seconds, too short to delete things on AWS.
const cleanUpTimeout = 10 * time.Minute

// leaveBody is the panic that leaves a trial's body once its outcome is known.
type leaveBody struct{}

func runTrial(ctx context.Context, body func(context.Context, *Drill)) {
	session, spec := suite.Current, suite.SpecOf(ginkgo.CurrentSpecReport())
	d := &Drill{session: session, spec: spec}
	d.trial = trial.New(trial.Options{Settings: session.Settings, Record: spec.Record(session.Settings), Step: func(text string) {
		ginkgo.By(text)
		session.Tell(suite.Message{Step: text})
	}})
	ctx, cancel := context.WithCancelCause(klog.NewContext(ctx, logr.Discard()))
	defer cancel(nil)
	go func() {
		select {
		case <-session.Abandoned:
			cancel(errors.New("interrupted"))
		case <-ctx.Done():
		}
	}()
	ginkgo.DeferCleanup(d.finish, ginkgo.NodeTimeout(cleanUpTimeout))
	defer func() {
		if value := recover(); value != nil && value != (leaveBody{}) {
			panic(value)
		}
	}()
	d.open(ctx)
	body(ctx, d)
}

func (d *Drill) open(ctx context.Context) {
	if d.spec.Scenario == "" {
		d.must(errors.New("a Trial must be declared inside a Scenario"))
	}
	d.must(d.spec.Validate())
	t := d.trial
	s := &t.Options.Settings
	var err error
	t.Options.Document, err = boot.Choose(s.UserData.Content, nil)
	d.must(err)
	if s.Backend != settings.EKS {
		d.prepareLab(ctx)
	}
	d.must(t.Open(ctx))
	d.skipIf(d.spec.Unmet(s.Backend, t.Cluster.Plan.Family, t.Cluster.API.UsesAWSAuth()))
	d.must(t.Admit(ctx, t.Cluster.RoleARN()))
}

func (d *Drill) prepareLab(ctx context.Context) {
	t := d.trial
	s := &t.Options.Settings
	t.Step("starting a lab")
	var err error
	t.Options.Image, err = image.Load(d.spec.Image(*s))
	d.must(err)
	if d.spec.Needs(suite.AccessEntries) {
		s.AuthenticationMode = "API"
	}
	t.Record.Image = t.Options.Image.Name
	d.skipIf(d.spec.Unmet(s.Backend, t.Options.Image.Family, s.AuthenticationMode != "API"))
	if s.Programs != nil { // the CLI has built them; go test has not
		return
	}
	if err := backend.PrepareLab(ctx, s, []image.Image{t.Options.Image}, suite.Programs(d.spec), os.Stderr); err != nil {
		t.Fail(err)
		ginkgo.AbortSuite(err.Error())
	}
}

func (d *Drill) skipIf(reason string) {
	if reason != "" {
		d.must(d.trial.End(reports.Skipped, reason))
	}
}

// must leaves the trial's body if a step has settled the outcome, or has failed.
func (d *Drill) must(err error) {
	if err == nil {
		return
	}
	d.trial.Fail(err)
	if record := d.trial.Record; record.Outcome == reports.Skipped {
		ginkgo.Skip(record.Detail)
	}
	panic(leaveBody{})
}

// finish completes the record, takes everything down, and only then judges.
func (d *Drill) finish(specContext ginkgo.SpecContext) {
	ctx, t := klog.NewContext(specContext, logr.Discard()), d.trial
	report := ginkgo.CurrentSpecReport()
	switch failure := cmp.Or(report.Failure.ForwardedPanic, report.FailureMessage()); {
	case t.Record.Outcome == "":
		t.Fail(errors.New(cmp.Or(failure, "the spec ended before AwaitRecovery")))
	case report.Failed() && t.Record.Outcome != reports.Error:
		t.Record.Findings = append(t.Record.Findings, failure)
	}
	select {
	case <-d.session.Abandoned: // nobody will read the record
		t.Fail(errors.New("interrupted"))
	default:
		t.Complete(ctx)
		d.saveLogs(ctx)
	}
	result := suite.Result{FilesRead: t.FilesRead(), Denied: t.Denied, Trial: t.Close(ctx)}
	d.session.Tell(suite.Message{Result: &result})
	ginkgo.AddReportEntry(runner.EntryName, result, ginkgo.ReportEntryVisibilityNever)

	record := result.Trial
	ginkgo.GinkgoWriter.Printf("%s on %s: %s %s\n", record.Name(), record.Image, record.Outcome, record.Recovery())
	if status, why := record.Judge(); failsTheSpec(status) && !report.Failed() {
		if record.Logs != "" {
			why += "\nLogs: " + record.Logs
		}
		ginkgo.Fail(fmt.Sprintf("%s: %s", record.Outcome, why))
	}
}

func failsTheSpec(status reports.Status) bool {
	return status != reports.Pass && status != reports.NotRun
}

func (d *Drill) saveLogs(ctx context.Context) {
	dir := d.session.LogDir(d.spec)
	if status, _ := d.trial.Record.Judge(); dir == "" && failsTheSpec(status) && d.trial.Cluster != nil {
		dir, _ = os.MkdirTemp("", "eksdrill-logs-") // the failure is told without them
	}
	if dir != "" {
		d.trial.SaveLogs(ctx, dir)
	}
}
