package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/onsi/ginkgo/v2"
	"k8s.io/klog/v2"

	"github.com/eksdrill/eksdrill/harness/internal/backend"
	"github.com/eksdrill/eksdrill/harness/internal/drive"
	"github.com/eksdrill/eksdrill/harness/internal/image"
	"github.com/eksdrill/eksdrill/harness/internal/runner"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
	"github.com/eksdrill/eksdrill/reports"
)

// cleanUpTimeout replaces Ginkgo's 30 seconds, too short to delete things on AWS.
const cleanUpTimeout = 10 * time.Minute

// trialOver is the panic that leaves a trial's body once its outcome is known.
type trialOver struct{}

func runTrial(ctx context.Context, body func(context.Context, *Drill)) {
	session := suite.Current
	d := &Drill{session: session, settings: session.Settings, spec: suite.SpecOf(ginkgo.CurrentSpecReport()), began: time.Now()}
	d.trial = d.spec.Record(d.settings)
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
		if value := recover(); value != nil && value != (trialOver{}) {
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
	options := drive.Options{Settings: d.settings}
	if d.settings.Backend != settings.EKS {
		d.step("starting a lab")
		var err error
		options.Image, err = image.Load(d.spec.Image(d.settings))
		d.must(err)
		if d.spec.Needs(suite.AccessEntries) {
			options.Settings.AuthenticationMode = "API"
		}
		d.trial.Image = options.Image.Name
		d.skipIf(d.spec.Unmet(d.settings.Backend, options.Image.Family, options.Settings.AuthenticationMode != "API"))
		if d.settings.Programs == nil { // under go test, where no CLI has done it
			if err := backend.PrepareLab(ctx, &options.Settings, []image.Image{options.Image}, suite.Programs(d.spec), os.Stderr); err != nil {
				d.trial.Outcome, d.trial.Detail = reports.Error, err.Error()
				ginkgo.AbortSuite(err.Error())
			}
		}
	}
	var err error
	d.cluster, err = drive.Open(ctx, options)
	d.must(err)
	d.skipIf(d.spec.Unmet(d.settings.Backend, d.cluster.Plan.Family, d.cluster.UsesAWSAuth()))
	d.must(d.cluster.Admit(ctx, d.cluster.Owner, d.cluster.NodeRole()))
}

func (d *Drill) skipIf(reason string) {
	if reason != "" {
		d.trial.Outcome, d.trial.Detail = reports.Skipped, reason
		ginkgo.Skip(reason)
	}
}

func (d *Drill) step(text string) {
	ginkgo.By(text)
	d.session.Tell(suite.Message{Step: text})
}

// end leaves the trial's body.
func (d *Drill) end(outcome reports.Outcome, detail string) {
	d.trial.Outcome, d.trial.Detail = outcome, detail
	panic(trialOver{})
}

// must ends the trial as the harness's own failure.
func (d *Drill) must(err error) {
	if err != nil {
		d.end(reports.Error, err.Error())
	}
}

// finish completes the record, takes everything down, and only then judges.
func (d *Drill) finish(ctx ginkgo.SpecContext) {
	report := ginkgo.CurrentSpecReport()
	trial := &d.trial
	switch failure := cmp.Or(report.Failure.ForwardedPanic, report.FailureMessage()); {
	case trial.Outcome == "":
		trial.Outcome, trial.Detail = reports.Error, cmp.Or(failure, "the spec ended before AwaitRecovery")
	case report.Failed() && trial.Outcome != reports.Error:
		trial.Findings = append(trial.Findings, failure)
	}
	result := suite.Result{}
	if d.cluster != nil {
		result.FilesRead = d.close(klog.NewContext(ctx, logr.Discard()))
	}
	if trial.Outcome != reports.Recovered {
		trial.RecoverySeconds = nil
	}
	trial.WallSeconds = drive.Seconds(time.Since(d.began))
	trial.Redact()
	result.Trial = *trial
	d.session.Tell(suite.Message{Result: &result})
	ginkgo.AddReportEntry(runner.EntryName, result, ginkgo.ReportEntryVisibilityNever)

	status, why := trial.Judge()
	ginkgo.GinkgoWriter.Printf("%s on %s: %s %s\n", trial.Name(), trial.Image, trial.Outcome, trial.Recovery())
	if (status == reports.Finding || status == reports.Broken) && !report.Failed() {
		ginkgo.Fail(strings.TrimSpace(fmt.Sprintf("%s: %s\n%s", trial.Outcome, why, logsLine(trial.Logs))))
	}
}

func logsLine(dir string) string {
	if dir == "" {
		return ""
	}
	return "Logs: " + dir
}

func (d *Drill) close(ctx context.Context) (filesRead []string) {
	trial := &d.trial
	spoil := func(err error) {
		if err != nil {
			trial.Outcome, trial.Detail = reports.Error, strings.TrimSpace(err.Error()+"\n"+trial.Detail)
		}
	}
	select {
	case <-d.session.Abandoned: // nobody will read the record
		spoil(d.cluster.Close(ctx))
		return nil
	default:
	}
	asking, stopAsking := context.WithCancel(ctx)
	defer stopAsking()
	if err := d.cluster.Sound(ctx); err != nil {
		// Whatever the trial saw followed from this, and nothing more will answer.
		trial.Detail, trial.Findings = "", nil
		spoil(err)
		stopAsking()
	}
	if d.webhook != nil {
		d.webhook.Record(asking)
	}
	filesRead = d.cluster.Record(asking, trial)
	dir := d.session.LogDir(d.spec)
	if status, _ := trial.Judge(); dir == "" && (status == reports.Finding || status == reports.Broken) {
		dir, _ = os.MkdirTemp("", "eksdrill-logs-") // the failure is told without them
	}
	if dir != "" {
		trial.Logs = dir
		spoil(d.cluster.SaveLogs(ctx, dir))
	}
	spoil(d.cluster.Close(ctx))
	return filesRead
}
