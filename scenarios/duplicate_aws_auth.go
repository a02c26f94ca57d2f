// People saw Ready nodes, Pending CSRs and a TLS error from kubectl logs, after
// the node role had been mapped a second time. The last entry wins, so kubelet
// is now another user. As an administrator it can still register, but EKS approves
// a CSR only from the node that it names. Modelled: that rule of the approver.

package scenarios

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("duplicate-aws-auth", "the node role is mapped twice in aws-auth", Traits{ReportedOn("al2"), EditsAWSAuth}, func() {
	reproduce := func(ctx context.Context, d *Drill) *Node {
		d.Control(ctx).Terminate(ctx)
		d.Fault("the node role is mapped again, as test", func() { d.MapRole(ctx, "test", "system:masters") }, HaveCSRFrom("test"))
		node := d.Launch(ctx)
		d.AwaitSymptom(ctx, node, BeReady(), HaveCSR(CSRPending), HaveCSRFrom("test"), FailProbeWith(tlsError))
		return node
	}

	Trial("approve-csr", Within(30*time.Second), func(ctx context.Context, d *Drill) {
		node := reproduce(ctx, d)
		d.Remedy("approve the CSR by hand", func() { node.ApproveCSR(ctx) })
		d.AwaitRecovery(ctx, node)
	})

	Trial("fix-and-restart", Within(time.Minute), func(ctx context.Context, d *Drill) {
		node := reproduce(ctx, d)
		d.Remedy("fix aws-auth and restart kubelet", func() {
			d.RestoreRole(ctx)
			node.Restart(ctx, "kubelet")
		})
		d.AwaitRecovery(ctx, node)
	}, Headline)

	Trial("fix-only", AfterStall(15*time.Minute, 16*time.Minute), func(ctx context.Context, d *Drill) {
		node := reproduce(ctx, d)
		d.Remedy("fix aws-auth, and leave kubelet alone", func() { d.RestoreRole(ctx) })
		d.AwaitRecovery(ctx, node)
	})

	Trial("none", NotWithin(35*time.Minute), func(ctx context.Context, d *Drill) {
		node := reproduce(ctx, d)
		d.AwaitRecovery(ctx, node)
		d.Check(ctx, node, HaveCSRs(3))
	})
})
