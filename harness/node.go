package harness

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/harness/internal/trial"
	"github.com/eksdrill/eksdrill/internal/userdata"
)

// A Node is an instance, whether or not it has joined. Its probe is `kubectl logs`
// and `kubectl exec` on a pod that runs there.
type Node struct {
	drill *Drill
	node  trial.Node
}

func (n *Node) target() trial.Target { return n.node }

// ID is the instance's id.
func (n *Node) ID() string { return n.node.ID }

// Name is the Node's name, or "" before it has registered.
func (n *Node) Name() string { return cmp.Or(n.node.Object(), &corev1.Node{}).Name }

// Run runs a shell script as root, through SSM, and returns its output. A script
// that fails is a finding about the image.
func (n *Node) Run(ctx context.Context, script string) string {
	output, err := n.drill.trial.Run(ctx, n.node, script)
	n.drill.must(err)
	return output
}

// Proceed lets user data that is Paused go on. It waits for SSM first, so that a
// command can follow within seconds.
func (n *Node) Proceed(ctx context.Context) { n.Run(ctx, "touch "+proceedFile) }

// Bootstrap runs the family's bootstrap by hand, with the cluster's true details.
func (n *Node) Bootstrap(ctx context.Context) {
	n.Run(ctx, n.drill.trial.Script(boot.Changes{}).Command(n.drill.trial.Cluster.Plan.Family))
}

// Restart restarts a systemd unit.
func (n *Node) Restart(ctx context.Context, unit string) {
	n.Run(ctx, "systemctl restart "+userdata.Quote(unit))
}

// ApproveCSR approves the node's newest CSR by hand.
func (n *Node) ApproveCSR(ctx context.Context) { n.drill.approveNewest(ctx, n.node.ID) }

func (d *Drill) approveNewest(ctx context.Context, subject string) {
	csrs := d.trial.Cluster.CSRs(subject)
	if len(csrs) == 0 {
		d.must(errors.New(subject + " has no CSR to approve"))
	}
	d.must(d.trial.Cluster.Approve(ctx, csrs[len(csrs)-1].Name))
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
	_, err := n.drill.trial.Lab.AssignPublicIP(ctx, n.node.ID)
	n.drill.must(err)
}
