package runner

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"

	"github.com/eksdrill/eksdrill/harness/internal/backend"
	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/image"
	"github.com/eksdrill/eksdrill/harness/internal/probe"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
	"github.com/eksdrill/eksdrill/reports"
)

// MaxTrials is the most repeats of one trial in a run.
const MaxTrials = 1000

// A Side is one record of a run, and the image that it is for; "" is each scenario's own.
type Side struct {
	Name, Image string
	// UserData takes the place of --user-data, if it is set.
	UserData settings.File
}

func (s Side) settings(common settings.Settings) settings.Settings {
	common.Image = s.Image
	if s.UserData.Content != nil {
		common.UserData = s.UserData
	}
	return common
}

// A Request is what the user asked to run.
type Request struct {
	Settings         settings.Settings
	Specs            []suite.Spec
	Sides            []Side
	Trials, Parallel int
}

// A Plan is a Request with its inputs checked and its images resolved.
type Plan struct {
	Request
	Jobs []Job

	// For a lab: the images by reference, and each side's as its record describes them.
	images    map[string]image.Image
	described [][]reports.Image
	// For EKS.
	cluster  *eks.Cluster
	launches []eks.Plan
}

// NewPlan finds what it can of a request's mistakes, and changes nothing.
func NewPlan(ctx context.Context, request Request) (*Plan, error) {
	p := &Plan{Request: request, images: map[string]image.Image{}, described: make([][]reports.Image, len(request.Sides))}
	s := &p.Settings
	s.Run = eks.NewID()
	for _, side := range p.Sides {
		if _, err := boot.Choose(side.settings(*s).UserData.Content, nil); err != nil {
			return nil, err
		}
	}
	if s.Check.Content != nil {
		if _, err := probe.ParseJobs(s.Check.Content); err != nil {
			return nil, fmt.Errorf("--check: %s: %w", s.Check.Path, err)
		}
	}
	plan := p.planInLab
	if s.Backend == settings.EKS {
		plan = p.planOnEKS
	}
	var round []Job
	for _, spec := range p.Specs {
		for i, side := range p.Sides {
			job := Job{Order: suite.Order{Settings: side.settings(*s), Spec: spec}, Side: i}
			if err := plan(ctx, &job); err != nil {
				return nil, err
			}
			round = append(round, job)
		}
	}
	// Those that run alone come last, so that the others can overlap.
	slices.SortStableFunc(round, func(a, b Job) int { return cmp.Compare(a.weight(2), b.weight(2)) })
	// The sides take turns, and swap who goes first, so that drift in the host
	// or the cluster falls on both alike.
	for range p.Trials {
		p.Jobs = append(p.Jobs, round...)
		for turn := range slices.Chunk(round, len(p.Sides)) {
			slices.Reverse(turn)
		}
	}
	p.Parallel = cmp.Or(p.Parallel, p.usualParallel())
	if s.Backend == settings.EKS { // a trial has two instances at most, and a count of them may lag
		p.Parallel = min(p.Parallel, max(1, s.MaxInstances/2))
	}
	return p, nil
}

// usualParallel allows for the share of a trial that is spent waiting.
func (p *Plan) usualParallel() int {
	cores := runtime.GOMAXPROCS(0)
	switch p.Settings.Backend {
	case settings.EKS:
		return 6
	case settings.Kind:
		return min(cores, 4)
	}
	return min(2*cores, 8)
}

func (p *Plan) planInLab(_ context.Context, job *Job) error {
	reference := job.Spec.Image(job.Settings)
	loaded, known := p.images[reference]
	if !known {
		var err error
		if loaded, err = image.Load(reference); err != nil {
			return err
		}
		p.images[reference] = loaded
	}
	if !slices.ContainsFunc(p.described[job.Side], func(i reports.Image) bool { return i.Name == loaded.Name }) {
		described, err := loaded.Describe(p.Settings.ShowSecrets)
		if err != nil {
			return err
		}
		p.described[job.Side] = append(p.described[job.Side], described)
	}
	job.Image, job.Skip = loaded.Name, job.Spec.Unmet(job.Settings.Backend, loaded.Family, job.Settings.AuthenticationMode != "API")
	return nil
}

// planOnEKS resolves each side's image once, so that "recommended" cannot change mid-run.
func (p *Plan) planOnEKS(ctx context.Context, job *Job) error {
	if p.cluster == nil {
		connection, err := backend.OpenEKS(ctx, p.Settings)
		if err == nil {
			p.cluster, err = connection.Cluster, connection.Ready(ctx)
		}
		if err != nil {
			return err
		}
	}
	if job.Side == len(p.launches) {
		launch, err := p.cluster.Plan(ctx, backend.RequestOf(job.Settings))
		if err != nil {
			return err
		}
		if _, err := boot.Choose(job.Settings.UserData.Content, launch.UserData); err != nil {
			return err
		}
		p.launches = append(p.launches, launch)
	}
	launch := p.launches[job.Side]
	job.Image, job.Settings.Image = launch.AMI, launch.AMI
	job.Skip = job.Spec.Unmet(settings.EKS, launch.Family, p.cluster.UsesAWSAuth())
	job.Alone = job.Skip == "" && job.Spec.Needs(suite.AWSAuth)
	return nil
}

// Prepare checks that the host can run a lab, and builds what is missing.
func (p *Plan) Prepare(ctx context.Context, progress io.Writer) error {
	if p.cluster != nil {
		return nil
	}
	if err := backend.PrepareLab(ctx, &p.Settings, slices.Collect(maps.Values(p.images)), suite.Programs(p.Specs...), progress); err != nil {
		return err
	}
	for i := range p.Jobs {
		p.Jobs[i].Settings.Programs, p.Jobs[i].Settings.KindImage = p.Settings.Programs, p.Settings.KindImage
	}
	return nil
}
