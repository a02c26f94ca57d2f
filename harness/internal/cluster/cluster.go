// Package cluster launches nodes, follows them on the lab's clock, and collects
// evidence of them. It decides nothing, and works alike in a lab and on EKS.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/clock"
	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
)

// Taint keeps other people's pods off eksdrill's nodes.
const Taint = "eksdrill/node"

// pollOnEKS is the pause between two looks at a real cluster.
const pollOnEKS = 2 * time.Second

// A Lab offers an observer what no real cluster does.
type Lab interface {
	// Advance lets at most limit pass. With acted, the caller has just changed something.
	Advance(ctx context.Context, limit time.Duration, acted bool) ([]clock.Skip, error)
	// Execute runs a script on an instance, with none of SSM's faults and limits.
	// It returns "" if nothing there takes commands.
	Execute(ctx context.Context, instance, script string) (string, error)
	// Remains returns the journal and the trace of a machine that has powered itself off.
	Remains(ctx context.Context, instance string) (journal, trace string, err error)
	// Log returns the output of one of the control plane's programs.
	Log(ctx context.Context, program string) (string, error)
}

// Config says how a Cluster launches and probes.
type Config struct {
	API *eks.Cluster
	// Lab is nil on EKS.
	Lab   Lab
	Owner eks.Owner
	Plan  eks.Plan
	// NodeRole is the name of the role that instances have.
	NodeRole   string
	ProbeImage string
	// MaxInstances caps eksdrill's instances on EKS.
	MaxInstances int
	// Setup goes into each node's evidence.
	Setup evidence.Setup
}

// A Cluster is one trial's hold on a cluster. It is for one goroutine.
type Cluster struct {
	Config

	timeline  *clock.Timeline
	history   *history
	pauses    *clock.Pauses
	nodes     []*Node
	events    []Event
	lastFault time.Time
	stop      context.CancelFunc
}

// Open starts to follow a cluster. Lab time starts when it returns.
func Open(ctx context.Context, config Config) (*Cluster, error) {
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	c := &Cluster{Config: config, stop: stop}
	var err error
	if c.Lab == nil {
		err = c.API.Claim(background, c.Owner, c.NodeRole)
	}
	if err == nil {
		c.history, err = watch(background, ctx, c.API.Kube, c.Owner)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close(context.WithoutCancel(ctx)))
	}
	c.timeline, c.pauses = clock.NewTimeline(time.Now()), clock.WatchForPauses(background)
	c.API.Date = func() time.Time { return c.timeline.Moment(time.Now()) }
	return c, nil
}

// Close stops following. On EKS it deletes everything that this trial made.
func (c *Cluster) Close(ctx context.Context) error {
	defer c.stop()
	if c.Lab != nil {
		return nil
	}
	var failures []error
	for _, node := range c.nodes {
		// By id as well as by tag: a search may not show a new instance yet.
		if !node.terminated() {
			failures = append(failures, c.API.Terminate(ctx, node.ID))
		}
	}
	ours := func(owner eks.Owner) bool { return owner == c.Owner }
	return errors.Join(append(failures, c.API.Clean(ctx, ours))...)
}

// RoleARN is the ARN of the role that the trial's instances have.
func (c *Cluster) RoleARN() string { return c.API.RoleARN(c.NodeRole) }

// AwaitIdentity returns once a fresh token of the node role gives a user that is
// wanted. It asks as the newest instance, whose name EC2 is most likely to know.
func (c *Cluster) AwaitIdentity(ctx context.Context, wanted func(user string) bool) (string, error) {
	if len(c.nodes) == 0 {
		return "", errors.New("changing who may join needs a node first: call Control")
	}
	return c.API.AwaitIdentity(ctx, c.RoleARN(), c.nodes[len(c.nodes)-1].ID, wanted)
}

// NoteFault puts into each node's evidence that a fault is about to be injected.
func (c *Cluster) NoteFault() { c.lastFault = c.timeline.Moment(time.Now()) }

// Now is the lab time since Open.
func (c *Cluster) Now() time.Duration { return c.timeline.At(time.Now()) }

// Elapsed is the lab time from Open to a moment of the evidence.
func (c *Cluster) Elapsed(moment time.Time) time.Duration { return c.timeline.Elapsed(moment) }

// Until lets lab time pass, checking after every step, until done or the timeout.
func (c *Cluster) Until(ctx context.Context, timeout time.Duration, done func() (bool, error)) (bool, error) {
	deadline := c.Now() + timeout
	for first := true; ; first = false {
		finished, err := done()
		if err := cmp.Or(context.Cause(ctx), err, c.checkNoPause()); err != nil {
			return false, err
		}
		if finished || c.Now() >= deadline {
			return finished, nil
		}
		if err := c.advance(ctx, deadline-c.Now(), first); err != nil {
			return false, err
		}
	}
}

func (c *Cluster) advance(ctx context.Context, limit time.Duration, acted bool) error {
	if c.Lab == nil {
		select {
		case <-ctx.Done():
		case <-time.After(min(limit, pollOnEKS)):
		}
		return context.Cause(ctx)
	}
	began := time.Now()
	skips, err := c.Lab.Advance(ctx, limit, acted)
	c.timeline.Add(skips)
	c.pauses.Note(time.Since(began)) // a lab that is not paused answers within a second
	return err
}

// Sound fails if the cluster, or the harness's watch on it, was broken. Nothing
// seen then is a pass or a finding.
func (c *Cluster) Sound(ctx context.Context) error {
	if err := c.advance(ctx, 0, false); err != nil {
		return err
	}
	if err := c.API.Ready(ctx); err != nil {
		return err
	}
	if err := c.checkNoPause(); err != nil {
		return err
	}
	if c.Lab == nil {
		return c.API.CheckClaim(ctx, c.Owner)
	}
	return nil
}

func (c *Cluster) checkNoPause() error {
	if pause := c.pauses.Longest(); pause > 0 {
		return fmt.Errorf("eksdrill was paused for %s, and saw nothing meanwhile", pause.Round(time.Second))
	}
	return nil
}

// Disturbed fails if something outside the trial may have caused its finding.
func (c *Cluster) Disturbed(ctx context.Context) error {
	if breaks := c.API.Link.Breaks(); breaks > 0 {
		return fmt.Errorf("eksdrill's own link to the API server broke (%d calls got no answer)", breaks)
	}
	for _, node := range c.nodes {
		if node.terminated() || node.inGroup {
			continue
		}
		state, err := node.describe(ctx)
		switch {
		case err != nil:
			return err
		case state.Ended() && !state.PoweredOff():
			return fmt.Errorf("%s was ended from outside the trial (%s)", node.ID, state.Reason)
		case state.Ended() && c.Lab == nil && time.Now().After(c.Owner.Expires):
			return fmt.Errorf("%s reached its --expiry before the trial had ended", node.ID)
		}
	}
	return nil
}
