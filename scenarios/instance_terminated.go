// EC2 ends an instance without warning. The real cloud controller deletes its Node
// once that has turned NotReady, and the group's replacement has to serve logs.
// Modelled: the group, whose health check takes three minutes to notice.

package scenarios

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("instance-terminated", "EC2 ends a node under its group", Traits{NeedsLab("an-auto-scaling-group-of-its-own"), Extra}, func() {
	reproduce := func(ctx context.Context, d *Drill) *Group {
		d.Control(ctx).Terminate(ctx)
		group := d.LaunchGroup(ctx)
		d.Await(ctx, group, PassProbe())
		node := group.Member(ctx)
		deleted := HaveLogged("aws-cloud-controller-manager", "no longer present in cloud provider: "+node.Name())
		d.Fault("EC2 terminates the instance", func() { node.Terminate(ctx) }, deleted)
		d.AwaitSymptom(ctx, group, HaveNoNode(), deleted)
		return group
	}

	Trial("mark-unhealthy", Within(90*time.Second), func(ctx context.Context, d *Drill) {
		group := reproduce(ctx, d)
		d.Remedy("tell the group", func() { group.MarkUnhealthy(ctx) })
		d.AwaitRecovery(ctx, group)
	})

	Trial("none", Within(5*time.Minute), func(ctx context.Context, d *Drill) {
		d.AwaitRecovery(ctx, reproduce(ctx, d))
	})
})
