package harness

import (
	"cmp"
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksdrill/eksdrill/harness/internal/drive"
)

// A Node is an instance, whether or not it has joined. Its probe is `kubectl logs`
// and `kubectl exec` on a pod that runs there.
type Node struct {
	drill *Drill
	node  *drive.Node
	// restarts holds what Restart saw, by unit.
	restarts map[string]testimony
}

func (n *Node) observe(ctx context.Context) *State {
	probe, err := n.node.Probe(ctx)
	n.drill.must(err)
	return &State{Node: n.node.Object(), Probe: probe.Err(), exec: probe.Exec, csrs: n.drill.cluster.CSRs(n.node.ID), node: n.node}
}

// ID is the instance's id.
func (n *Node) ID() string { return n.node.ID }

// Name is the Node's name, or "" before it has registered.
func (n *Node) Name() string { return cmp.Or(n.node.Object(), &corev1.Node{}).Name }

// Run runs a shell script as root, through SSM, and returns its output. A script
// that fails is a finding about the image.
func (n *Node) Run(ctx context.Context, script string) string {
	output, err := n.node.Run(ctx, script)
	if failed, ran := errors.AsType[*drive.ScriptError](err); ran {
		n.drill.failOtherwise(ctx, n.drill.observe(ctx, n), failed.Error())
	}
	n.drill.must(err)
	return output
}

// Proceed lets user data that is Paused go on. It waits for SSM first, so that a
// command can follow within seconds.
func (n *Node) Proceed(ctx context.Context) { n.Run(ctx, "touch "+proceedFile) }

// Bootstrap runs the family's bootstrap by hand, with the cluster's true details.
func (n *Node) Bootstrap(ctx context.Context) {
	n.Run(ctx, n.drill.cluster.Script().Command(n.drill.cluster.Plan.Family))
}

// Restart restarts a systemd unit.
func (n *Node) Restart(ctx context.Context, unit string) {
	pids := n.Run(ctx, drive.RestartScript(unit))
	before, after, _ := strings.Cut(pids, " ")
	seen := saw(false, "%s went from PID %s to %s, with no CSR made", unit, before, after)
	if csrs := n.drill.cluster.CSRs(n.node.ID); len(csrs) > 0 {
		seen = saw(before != after && csrs[0].State != drive.Issued, "%s went from PID %s to %s while %s", unit, before, after, csrs[0])
	}
	if n.restarts == nil {
		n.restarts = map[string]testimony{}
	}
	n.restarts[unit] = seen
}

// RestartedDuringCSR matches if [Node.Restart] changed the unit's process after
// the node's first CSR was made and before it was issued.
func (n *Node) RestartedDuringCSR(unit string) Matcher {
	return matcher{unit + " to restart while the first CSR is unissued", func(*State) testimony {
		if seen, restarted := n.restarts[unit]; restarted {
			return seen
		}
		return saw(false, "it was not restarted")
	}}
}

// ApproveCSR approves the node's newest CSR by hand.
func (n *Node) ApproveCSR(ctx context.Context) { n.drill.approveNewest(ctx, n.node.ID) }

func (d *Drill) approveNewest(ctx context.Context, subject string) {
	csrs := d.cluster.CSRs(subject)
	if len(csrs) == 0 {
		d.must(errors.New(subject + " has no CSR to approve"))
	}
	d.must(d.cluster.Approve(ctx, csrs[len(csrs)-1].Name))
}

// Reboot returns once the instance is back.
func (n *Node) Reboot(ctx context.Context) { n.drill.must(n.node.Reboot(ctx)) }

// Terminate ends the instance.
func (n *Node) Terminate(ctx context.Context) { n.drill.must(n.node.Terminate(ctx)) }

// Replace terminates the instance, and launches one with the drill's Boot as it is
// now. The Node stands for the new instance from then on.
func (n *Node) Replace(ctx context.Context) {
	n.Terminate(ctx)
	*n = *n.drill.Launch(ctx)
}

// AssignPublicIP gives the instance a public address, in a lab.
func (n *Node) AssignPublicIP(ctx context.Context) {
	n.drill.needLab(ctx, "AssignPublicIP")
	_, err := n.drill.cluster.Lab.AssignPublicIP(ctx, n.node.ID)
	n.drill.must(err)
}
