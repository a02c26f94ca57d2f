// Many nodes launch at once, and one in five has its first CSR passed over, the rate
// that was reported. Recovery is when the last node serves logs. Modelled: the
// approver, which chooses its victims by --seed.

package scenarios

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("scale-out", "one node in five of a scale-out has its CSR passed over", Traits{NeedsLab("a-scripted-approver"), Extra}, func() {
	reproduce := func(ctx context.Context, d *Drill) *Nodes {
		d.Control(ctx).Terminate(ctx)
		d.Fault("the approver passes over 1 CSR in 5", func() { d.SetRules(ctx, Rules{PassOverOneIn: 5}) }, HaveFirstCSRPendingFor(30*time.Second))
		nodes := d.LaunchMany(ctx)
		d.AwaitSymptom(ctx, nodes, HaveCSR(CSRPending), FailProbeWith(tlsError))
		d.Note("%d of %d nodes were affected", len(nodes.Failing()), nodes.Len())
		return nodes
	}

	Trial("restart-kubelets", Within(2*time.Minute), func(ctx context.Context, d *Drill) {
		nodes := reproduce(ctx, d)
		d.Remedy("restart kubelet on those nodes", func() {
			for _, node := range nodes.Failing() {
				node.Restart(ctx, "kubelet")
			}
		})
		d.AwaitRecovery(ctx, nodes)
	})

	Trial("none", AfterStall(14*time.Minute, 19*time.Minute), func(ctx context.Context, d *Drill) {
		d.AwaitRecovery(ctx, reproduce(ctx, d))
	})
})
