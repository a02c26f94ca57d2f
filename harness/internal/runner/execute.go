package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
	"github.com/eksdrill/eksdrill/reports"
)

// ErrCleanUp means that something may have been left on EKS.
var ErrCleanUp = errors.New("cleaning up")

// Execute runs the plan and returns a record for each side. It saves them as
// trials end, so that whatever has finished survives an interruption.
func (p *Plan) Execute(ctx context.Context, folder *Folder, command string, listener Listener) (runs []reports.Run, err error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	r := &recorder{
		Listener: listener, plan: p, folder: folder, command: command,
		started: time.Now(), abort: abort, results: make([]*suite.Result, len(p.Jobs)),
	}
	for i := range p.Jobs {
		job := &p.Jobs[i]
		job.LogDir = folder.StagedLogs(fmt.Sprintf("%03d.%s.%s", i+1, job.Spec.Scenario, job.Spec.Remedy))
	}
	if p.cluster != nil {
		// The run's own lease shows it alive between trials, and it has the last
		// look, for what a trial that crashed has left.
		owner := eks.NewOwner(p.Settings.Run, 24*time.Hour)
		defer func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
			defer cancel()
			if failed := p.cluster.Clean(ctx, func(o eks.Owner) bool { return o.Run == owner.Run }); failed != nil && (err == nil || !strings.HasPrefix(failed.Error(), err.Error())) {
				err = errors.Join(err, fmt.Errorf("%w: %w; run `eksdrill sweep --cluster %s`", ErrCleanUp, failed, p.cluster.Name))
			}
		}()
		if err := cmp.Or(p.cluster.Claim(ctx, owner, p.Settings.NodeRole), p.cluster.CheckAlone(ctx, owner, p.Settings.NodeRole)); err != nil {
			return r.runs(), err
		}
		if !p.cluster.UsesAWSAuth() { // the trials share the role's one access entry
			if err := p.cluster.Admit(ctx, owner, p.cluster.RoleARN(p.Settings.NodeRole)); err != nil {
				return r.runs(), err
			}
		}
	}
	Run(ctx, p.Jobs, p.Parallel, r)
	if r.unsaved {
		r.save()
	}
	return r.runs(), r.err
}

type recorder struct {
	Listener
	plan    *Plan
	folder  *Folder
	command string
	started time.Time
	results []*suite.Result
	abort   context.CancelCauseFunc
	err     error
	// nextSave keeps a run of thousands of trials from spending its time on saving.
	nextSave time.Time
	unsaved  bool
}

func (r *recorder) Done(job int, result suite.Result) {
	result.Trial.Image = r.plan.Jobs[job].Image
	if result.Denied {
		denial, _, _ := strings.Cut(result.Trial.Detail, "\n")
		r.stop(errors.New(denial))
		return
	}
	if err := r.folder.Accept(&result.Trial); err != nil {
		r.stop(err)
	}
	r.results[job], r.unsaved = &result, true
	r.Listener.Done(job, result)
	if time.Now().After(r.nextSave) {
		r.save()
	}
}

func (r *recorder) save() {
	began := time.Now()
	for i, run := range r.runs() {
		if err := run.Save(filepath.Join(r.folder.Dir, r.plan.Sides[i].Name+".json")); err != nil {
			r.stop(err)
		}
	}
	r.unsaved, r.nextSave = false, time.Now().Add(50*time.Since(began))
}

func (r *recorder) stop(err error) {
	if r.err == nil {
		r.err = err
	}
	r.abort(err)
}

// runs has the trials in the order of the plan, whenever they finished.
func (r *recorder) runs() []reports.Run {
	runs := make([]reports.Run, len(r.plan.Sides))
	for i := range runs {
		runs[i] = reports.Run{
			Tool: Version(), Command: r.command, Started: r.started.UTC(), ElapsedSeconds: reports.Seconds(time.Since(r.started)),
			Incomplete: slices.Contains(r.results, nil), Images: r.plan.described[i], Settings: r.plan.Settings.Recorded(),
		}
	}
	for job, result := range r.results {
		if result != nil {
			Add(&runs[r.plan.Jobs[job].Side], *result)
		}
	}
	return runs
}

// AnyMeasured reports whether any trial got as far as an outcome worth a report.
func AnyMeasured(runs []reports.Run) bool {
	return slices.ContainsFunc(runs, func(run reports.Run) bool {
		return slices.ContainsFunc(run.Trials, func(t reports.Trial) bool { return t.Outcome != reports.Skipped && t.Outcome != reports.Error })
	})
}
