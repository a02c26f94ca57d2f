// Package drive launches nodes in a cluster, watches and probes them on the lab's
// clock, and writes down what happened. It knows nothing of Ginkgo or of verdicts.
package drive

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/awsauth"
	"github.com/eksdrill/eksdrill/harness/internal/backend"
	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/harness/internal/clock"
	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/image"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
)

// Taint keeps other people's pods off eksdrill's nodes.
const Taint = "eksdrill/node"

// pollOnEKS is the pause between two looks at a real cluster.
const pollOnEKS = 2 * time.Second

// Options describe the cluster to open.
type Options struct {
	Settings settings.Settings
	// Image and LabName are for a lab. On EKS the settings name both.
	Image   image.Image
	LabName string
}

// A Cluster is one trial's hold on a cluster. It is for one goroutine.
type Cluster struct {
	backend.Connection
	Options
	Owner eks.Owner
	Plan  eks.Plan

	timeline *clock.Timeline
	history  *history
	nodes    []*Node
	events   []event
	stop     context.CancelFunc
}

// Open starts a lab, or connects to EKS. Lab time starts when it returns.
func Open(ctx context.Context, options Options) (_ *Cluster, err error) {
	s := options.Settings
	c := &Cluster{Options: options, Owner: eks.NewOwner(cmp.Or(s.Run, eks.NewID()), s.Expiry)}
	request := RequestOf(s)
	if s.Backend == settings.EKS {
		c.Connection, err = backend.OpenEKS(ctx, s)
	} else {
		request.Image = lab.ImageID(options.Image)
		c.Connection, err = backend.StartLab(ctx, s, lab.Config{Cluster: options.LabName, Images: []image.Image{options.Image}})
	}
	if err != nil {
		return nil, err
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	c.stop = stop
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Close(context.WithoutCancel(ctx)))
		}
	}()
	if c.Plan, err = c.Cluster.Plan(ctx, request); err != nil {
		return nil, err
	}
	if c.Lab != nil {
		c.Plan.Family = options.Image.Family
	} else if err := c.Claim(background, c.Owner, s.NodeRole); err != nil {
		return nil, err
	}
	if c.history, err = watch(background, ctx, c.Kube, c.Owner); err != nil {
		return nil, err
	}
	c.timeline = clock.NewTimeline(time.Now())
	return c, nil
}

// RequestOf is what the settings ask of instances.
func RequestOf(s settings.Settings) eks.Request {
	return eks.Request{Image: s.Image, LaunchTemplate: s.LaunchTemplate, InstanceType: s.InstanceType, Subnet: s.Subnet, Profile: s.NodeRole}
}

// Close ends the lab or, on EKS, deletes everything that this trial made.
func (c *Cluster) Close(ctx context.Context) error {
	defer c.stop()
	if c.Lab != nil {
		c.stop()
		return c.Lab.Close()
	}
	var failures []error
	for _, node := range c.nodes {
		// By id as well as by tag: a search may not show a new instance yet.
		if !node.terminated() {
			failures = append(failures, c.Terminate(ctx, node.ID))
		}
	}
	return errors.Join(append(failures, c.Clean(ctx, func(owner eks.Owner) bool { return owner == c.Owner }))...)
}

// NodeRole is the ARN of the role that the trial's instances have.
func (c *Cluster) NodeRole() string { return c.RoleARN(c.Settings.NodeRole) }

// AllowFor maps a role as user data needs that names its node for the instance id.
func (c *Cluster) AllowFor(ctx context.Context, document *boot.Document, roleARN string) error {
	switch {
	case document == nil || !document.NamesNodeByID():
		return nil
	case c.Lab == nil || !c.UsesAWSAuth():
		return errors.New("user data with InstanceIdNodeName needs a mapping of its own, which only a lab that reads aws-auth can give it")
	}
	entry := awsauth.NodeEntry(roleARN)
	entry.Username = "system:node:{{SessionName}}"
	return c.MapRole(ctx, c.Owner, entry, true)
}

// Script is the user data of a healthy node.
func (c *Cluster) Script() boot.Script {
	return boot.Script{Cluster: c.Details(), KubeletFlags: []string{"--register-with-taints=" + Taint + "=true:NoSchedule"}}
}

// Now is the lab time since Open.
func (c *Cluster) Now() time.Duration { return c.timeline.At(time.Now()) }

// Until lets lab time pass, checking after every step, until done or the timeout.
func (c *Cluster) Until(ctx context.Context, timeout time.Duration, done func() (bool, error)) (bool, error) {
	deadline := c.Now() + timeout
	for first := true; ; first = false {
		finished, err := done()
		if err = cmp.Or(context.Cause(ctx), err); finished || err != nil || c.Now() >= deadline {
			return finished && err == nil, err
		}
		if err := c.advance(ctx, deadline-c.Now(), first); err != nil {
			return false, err
		}
	}
}

func (c *Cluster) advance(ctx context.Context, limit time.Duration, stir bool) error {
	if c.Lab != nil {
		skips, err := c.Lab.Advance(ctx, limit, stir)
		c.timeline.Add(skips)
		return err
	}
	select {
	case <-ctx.Done():
	case <-time.After(min(limit, pollOnEKS)):
	}
	return context.Cause(ctx)
}

// Sound fails if the cluster itself is broken, so that nothing seen on it is a finding.
func (c *Cluster) Sound(ctx context.Context) error {
	if err := c.advance(ctx, 0, false); err != nil {
		return err
	}
	return c.Ready(ctx)
}
