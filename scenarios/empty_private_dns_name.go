// Just after a launch, EC2 can answer with no private DNS name. The real authenticator
// caches that for good, so the node is the user "system:node:" long after EC2 has
// recovered. Modelled: the empty answers.

package scenarios

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("empty-private-dns-name", "the authenticator keeps an empty name from EC2", Traits{NeedsLab("scripted-aws-faults"), Extra}, func() {
	reproduce := func(ctx context.Context, d *Drill) *Node {
		d.Control(ctx).Terminate(ctx)
		blank := &AWSFault{Caller: ClusterRole, Service: "ec2", Action: "DescribeInstances", Effect: Blanks, Fields: []string{"privateDnsName"}}
		d.Fault("EC2 briefly gives the control plane no name", func() { d.BreakAWS(ctx, blank) }, blank.Strike())
		node := d.Launch(ctx)
		d.Await(ctx, node, HaveLogged("aws-iam-authenticator", "failed to find node "+node.ID()))
		blank.Lift(ctx)
		d.AwaitSymptom(ctx, node, HaveNoNode(), HaveLogged("kubelet", `User \"system:node:\" cannot`))
		return node
	}

	Trial("replace-instance", Within(90*time.Second), func(ctx context.Context, d *Drill) {
		node := reproduce(ctx, d)
		d.Remedy("replace the instance", func() { node.Replace(ctx) })
		d.AwaitRecovery(ctx, node)
	})

	Trial("none", NotWithin(10*time.Minute), func(ctx context.Context, d *Drill) {
		d.AwaitRecovery(ctx, reproduce(ctx, d))
	})
})
