// The cluster's role has lost ec2:DescribeInstances, to a trimmed policy or an SCP.
// The authenticator cannot name new nodes, and kubelet gets a bare 401 although
// aws-auth is right. Modelled: the denial.

package scenarios

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("cluster-role-denied", "the control plane may not call DescribeInstances", Traits{NeedsLab("scripted-aws-faults"), Extra}, func() {
	reproduce := func(ctx context.Context, d *Drill) (*Node, *AWSFault) {
		d.Control(ctx).Terminate(ctx)
		denial := &AWSFault{Caller: ClusterRole, Service: "ec2", Action: "DescribeInstances", Effect: Denies}
		d.Fault("the cluster's role loses ec2:DescribeInstances", func() { d.BreakAWS(ctx, denial) }, denial.Strike())
		node := d.Launch(ctx)
		d.AwaitSymptom(ctx, node, HaveNoNode(), HaveLogged("kubelet", "Unauthorized"), HaveLogged("aws-iam-authenticator", "UnauthorizedOperation"))
		return node, denial
	}

	Trial("restore-permission", Within(90*time.Second), func(ctx context.Context, d *Drill) {
		node, denial := reproduce(ctx, d)
		d.Remedy("give the permission back", func() { denial.Lift(ctx) })
		d.AwaitRecovery(ctx, node)
	})

	Trial("none", NotWithin(5*time.Minute), func(ctx context.Context, d *Drill) {
		node, _ := reproduce(ctx, d)
		d.AwaitRecovery(ctx, node)
	})
})
