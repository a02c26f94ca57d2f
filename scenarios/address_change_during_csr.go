// A node gains an address while its first CSR is pending. kubelet is meant to drop
// that CSR and ask again at once. The real one does not: the loop that watches for
// the change is blocked until a certificate arrives, so it waits out its 15 minutes.
// Modelled: the approver passing over the first CSR, which keeps the window open.

package scenarios

import (
	"context"
	"time"

	"github.com/onsi/gomega"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("address-change-during-csr", "a node's addresses change while its CSR is pending", Traits{NeedsLab("a-scripted-approver"), Extra}, func() {
	reproduce := func(ctx context.Context, d *Drill) *Node {
		d.Control(ctx).Terminate(ctx)
		d.SetRules(ctx, Rules{PassOverOneIn: 1})
		node := d.Launch(ctx)
		d.Await(ctx, node, HaveCSR(CSRPending))
		d.Fault("the instance gets a public address", func() { node.AssignPublicIP(ctx) }, HavePublicAddress())
		d.AwaitSymptom(ctx, node, HavePublicAddress(), HaveCSR(CSRPending), FailProbeWith(tlsError))
		d.Check(ctx, node, gomega.Not(HaveCSRs(2)))
		return node
	}

	Trial("restart-kubelet", Within(time.Minute), func(ctx context.Context, d *Drill) {
		node := reproduce(ctx, d)
		d.Remedy("restart kubelet", func() { node.Restart(ctx, "kubelet") })
		d.AwaitRecovery(ctx, node)
	})

	Trial("none", AfterStall(15*time.Minute, 17*time.Minute), func(ctx context.Context, d *Drill) {
		d.AwaitRecovery(ctx, reproduce(ctx, d))
	})
})
