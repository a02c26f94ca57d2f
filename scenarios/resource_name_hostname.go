// In 2022, nodes in subnets with resource-name hostnames (i-0123….compute.internal)
// had their CSRs approved and never issued. AWS has since fixed it. Modelled: the
// signer of that time; under --controller today this does not reproduce.

package scenarios

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("resource-name-hostname", "the signer refuses a node named for its instance id", Traits{ReportedOn("al2"), FixedByAWS}, func() {
	reproduce := func(ctx context.Context, d *Drill) *Node {
		d.AsReported(ctx, Rules{RefuseResourceNames: true})
		d.Control(ctx).Terminate(ctx)
		d.Fault("instances get resource-name hostnames", func() { d.Boot.ResourceName = true }, HaveName("i-"))
		node := d.Launch(ctx)
		d.AwaitSymptom(ctx, node, BeReady(), HaveCSR(CSRApproved), FailProbeWith(tlsError))
		return node
	}

	Trial("replace-with-ip-name", Within(90*time.Second), func(ctx context.Context, d *Drill) {
		node := reproduce(ctx, d)
		d.Remedy("replace the node with one that has an IP name", func() {
			d.Boot.ResourceName = false
			node.Replace(ctx)
		})
		d.AwaitRecovery(ctx, node)
	}, Headline)

	Trial("none", NotWithin(35*time.Minute), func(ctx context.Context, d *Drill) {
		node := reproduce(ctx, d)
		d.AwaitRecovery(ctx, node)
		d.Check(ctx, node, HaveCSRs(3))
	})
})
