package drive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/internal/userdata"
	"github.com/eksdrill/eksdrill/reports"
)

// agentTimeout is how long an instance may take to answer through SSM.
const agentTimeout = 10 * time.Minute

// A Node is an instance, whether or not it has joined.
type Node struct {
	ID string
	// Control marks the node that shows the cluster sound before a fault.
	Control bool

	cluster   *Cluster
	launched  time.Time
	ended     time.Time
	host      Host
	probe     probeState
	filesRead []string
}

// A Launch describes instances to start.
type Launch struct {
	UserData     []userdata.Part
	ResourceName bool
	Count        int
	// Plan overrides the cluster's own.
	Plan *eks.Plan
}

// Launch starts instances.
func (c *Cluster) Launch(ctx context.Context, launch Launch) ([]*Node, error) {
	call := eks.Launch{Plan: c.Plan, ResourceName: launch.ResourceName, Count: max(launch.Count, 1)}
	if launch.Plan != nil {
		call.Plan = *launch.Plan
	}
	if c.Lab == nil {
		call.Cap = c.Settings.MaxInstances
		launch.UserData = slices.Insert(slices.Clone(launch.UserData), 0, boot.SelfDestruct(c.Owner.Expires))
	}
	var err error
	if call.UserData, err = boot.Encode(launch.UserData); err != nil {
		return nil, err
	}
	launched := time.Now()
	ids, err := c.Cluster.Launch(ctx, c.Owner, call)
	var nodes []*Node
	for _, id := range ids {
		nodes = append(nodes, c.Adopt(id, launched))
	}
	return nodes, err
}

// Adopt returns the Node of an instance, which is new if a group has launched it.
func (c *Cluster) Adopt(id string, launched time.Time) *Node {
	if index := slices.IndexFunc(c.nodes, func(n *Node) bool { return n.ID == id }); index >= 0 {
		return c.nodes[index]
	}
	n := &Node{ID: id, cluster: c, launched: launched}
	c.nodes = append(c.nodes, n)
	c.note(event{launched, id, reports.LaneInstance, reports.Waiting, "launched"})
	return n
}

// Nodes returns every instance that the trial has had, oldest first.
func (c *Cluster) Nodes() []*Node { return c.nodes }

// LaunchedAt is the lab time of the launch.
func (n *Node) LaunchedAt() time.Duration { return n.cluster.timeline.At(n.launched) }

// Object is the Kubernetes Node, or nil.
func (n *Node) Object() *corev1.Node { return n.history().object }

func (n *Node) history() nodeHistory { return n.cluster.history.of(n.ID) }

// Run runs a script through SSM once that accepts the instance, and fails if the script does.
func (n *Node) Run(ctx context.Context, script string) (string, error) {
	var output eks.Output
	answered, err := n.cluster.Until(ctx, agentTimeout, func() (_ bool, err error) {
		output, err = n.cluster.Run(ctx, n.ID, script)
		if errors.Is(err, eks.ErrNoAgent) {
			return false, nil
		}
		return true, err
	})
	n.host.read = time.Time{} // the script may have changed anything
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

func (e *ScriptError) Error() string {
	return fmt.Sprintf("`%.80s` exited with %d: %s", e.Script, e.ExitCode, strings.TrimSpace(e.Stderr))
}

// RestartScript restarts a unit, and prints its process id from before and from after.
func RestartScript(unit string) string {
	return fmt.Sprintf("pid() { systemctl show --property MainPID --value %s; }; before=$(pid) && systemctl restart %[1]s && echo $before $(pid)", userdata.Quote(unit))
}

// Reboot returns once the instance is back.
func (n *Node) Reboot(ctx context.Context) error {
	if _, err := n.Run(ctx, "touch /run/eksdrill-before-reboot"); err != nil {
		return err
	}
	if err := n.cluster.Reboot(ctx, n.ID); err != nil {
		return err
	}
	n.cluster.note(event{time.Now(), n.ID, reports.LaneInstance, reports.Waiting, "rebooting"})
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
	n.Ended()
	return n.cluster.Terminate(ctx, n.ID)
}

// Ended notes that the instance is gone.
func (n *Node) Ended() {
	if !n.terminated() {
		n.ended = time.Now()
		n.cluster.note(event{n.ended, n.ID, reports.LaneInstance, reports.Gone, "terminated"})
	}
}

// Preserve takes a last look at the machine. One that does not answer leaves
// the record thinner, and no less true.
func (n *Node) Preserve(ctx context.Context) {
	if n.terminated() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	n.host.read = time.Time{}
	_, _ = n.Host(ctx)
	if lab := n.cluster.Lab; lab != nil {
		paths, _ := lab.Execute(ctx, n.ID, node.BinDir+"/eksdrill-node files-read")
		n.filesRead = strings.Split(paths, "\n")
		_ = lab.Keep(ctx, n.ID)
	}
}

func (n *Node) terminated() bool { return !n.ended.IsZero() }
