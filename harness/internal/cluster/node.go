package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/reports"
)

// agentTimeout is how long an instance may take to answer through SSM.
const agentTimeout = 10 * time.Minute

// A Node is an instance, whether or not it has joined.
type Node struct {
	ID string
	// Control marks the node that shows the cluster sound before a fault.
	Control bool
	// AWSAuth is what the user's aws-auth says of its role, if they gave one.
	AWSAuth *evidence.AWSAuth
	// FilesRead lists the files of its image that were read, once it has been preserved.
	FilesRead []string

	cluster         *Cluster
	launched, ended time.Time
	inGroup         bool
	probe           probeState
	inspection      inspection
}

// A Launch describes instances to start.
type Launch struct {
	UserData     boot.Parts
	ResourceName bool
	Count        int
	// Plan overrides the cluster's own.
	Plan *eks.Plan
}

// Launch starts instances.
func (c *Cluster) Launch(ctx context.Context, launch Launch) ([]*Node, error) {
	call := eks.Launch{Plan: *cmp.Or(launch.Plan, &c.Plan), ResourceName: launch.ResourceName, Count: max(launch.Count, 1)}
	if c.Lab == nil {
		call.Cap = c.MaxInstances
		launch.UserData = slices.Insert(slices.Clone(launch.UserData), 0, boot.SelfDestruct(c.Owner.Expires))
	}
	var err error
	if call.UserData, err = boot.Encode(launch.UserData); err != nil {
		return nil, err
	}
	launched := time.Now()
	ids, err := c.API.Launch(ctx, c.Owner, call)
	var nodes []*Node
	for _, id := range ids {
		nodes = append(nodes, c.adopt(id, launched))
	}
	return nodes, err
}

// adopt returns the Node of an instance, which is new if a group has launched it.
func (c *Cluster) adopt(id string, launched time.Time) *Node {
	if index := slices.IndexFunc(c.nodes, func(n *Node) bool { return n.ID == id }); index >= 0 {
		return c.nodes[index]
	}
	n := &Node{ID: id, cluster: c, launched: launched}
	c.nodes = append(c.nodes, n)
	c.Note(id, reports.LaneInstance, reports.Waiting, evidence.Told("launched"))
	return n
}

// Nodes returns every instance that the trial has had, oldest first.
func (c *Cluster) Nodes() []*Node { return c.nodes }

// Object is the Kubernetes Node, or nil.
func (n *Node) Object() *corev1.Node { return n.history().object }

func (n *Node) history() nodeHistory { return n.cluster.history.of(n.ID) }

// Run runs a script through SSM once that accepts the instance, and fails if the script does.
func (n *Node) Run(ctx context.Context, script string) (string, error) {
	var output eks.Output
	answered, err := n.cluster.Until(ctx, agentTimeout, func() (_ bool, err error) {
		output, err = n.cluster.API.Run(ctx, n.ID, script)
		if errors.Is(err, eks.ErrNoAgent) {
			return false, nil
		}
		return true, err
	})
	n.inspection.expire() // the script may have changed anything
	switch {
	case err != nil:
		return "", err
	case !answered:
		return "", fmt.Errorf("%s: %w after %s", n.ID, eks.ErrNoAgent, agentTimeout)
	case output.ExitCode != 0:
		return "", &ScriptError{script, output}
	}
	return strings.TrimSpace(output.Stdout), nil
}

// A ScriptError is a script that ran, and failed.
type ScriptError struct {
	Script string
	eks.Output
}

// Error leaves out what the script printed, which may come from the user's files.
func (e *ScriptError) Error() string {
	return fmt.Sprintf("`%.80s` exited with %d", e.Script, e.ExitCode)
}

// Reboot returns once the instance is back.
func (n *Node) Reboot(ctx context.Context) error {
	if _, err := n.Run(ctx, "touch /run/eksdrill-before-reboot"); err != nil {
		return err
	}
	if err := n.cluster.API.Reboot(ctx, n.ID); err != nil {
		return err
	}
	n.cluster.Note(n.ID, reports.LaneInstance, reports.Waiting, evidence.Told("rebooting"))
	back, err := n.cluster.Until(ctx, agentTimeout, func() (bool, error) {
		output, err := n.Run(ctx, "test -e /run/eksdrill-before-reboot || echo rebooted")
		if _, cutShort := errors.AsType[*ScriptError](err); cutShort {
			return false, nil
		}
		return output == "rebooted", err
	})
	if err == nil && !back {
		err = fmt.Errorf("%s did not reboot", n.ID)
	}
	return err
}

// Terminate ends the instance, after saving what the record needs from it.
func (n *Node) Terminate(ctx context.Context) error {
	n.Preserve(ctx)
	n.noteEnd()
	return n.cluster.API.Terminate(ctx, n.ID)
}

func (n *Node) noteEnd() {
	if !n.terminated() {
		n.ended = time.Now()
		n.cluster.Note(n.ID, reports.LaneInstance, reports.Gone, evidence.Told("terminated"))
	}
}

// Preserve takes a last look at the machine. One that does not answer leaves
// the record thinner, and no less true.
func (n *Node) Preserve(ctx context.Context) {
	if n.terminated() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_ = n.inspect(ctx)
	if lab := n.cluster.Lab; lab != nil {
		paths, _ := lab.Execute(ctx, n.ID, "/opt/eksdrill/bin/eksdrill-node files-read")
		n.FilesRead = strings.Split(paths, "\n")
	}
}

func (n *Node) terminated() bool { return !n.ended.IsZero() }
