// An AWS service is down for a while as a node boots. The node rides out STS and
// EC2, because kubelet and the bootstrap keep trying. It does not ride out the
// metadata service: the bootstrap gives up after a minute, and nothing runs it again.
// Modelled: the outages, and how long the boot programs keep trying.

package scenarios

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("aws-outage-during-boot", "IMDS, STS or EC2 is down as a node boots", Traits{NeedsLab("scripted-aws-faults"), Extra}, func() {
	reproduce := func(ctx context.Context, d *Drill, what string, outage *AWSFault, symptom Matcher) *Node {
		d.Control(ctx).Terminate(ctx)
		d.Fault(what, func() { d.BreakAWS(ctx, outage) }, outage.Strike())
		node := d.Launch(ctx)
		d.AwaitSymptom(ctx, node, HaveNoNode(), symptom)
		return node
	}

	Trial("rerun-bootstrap", Within(time.Minute), func(ctx context.Context, d *Drill) {
		outage := &AWSFault{Service: "imds", Effect: Fails}
		node := reproduce(ctx, d, "the metadata service fails", outage, HaveLogged("cloud-init", "operation error ec2imds"))
		outage.Lift(ctx)
		d.Remedy("run the bootstrap by hand, now that the outage is over", func() { node.Bootstrap(ctx) })
		d.AwaitRecovery(ctx, node)
	})

	Trial("end-ec2-outage", Within(90*time.Second), func(ctx context.Context, d *Drill) {
		outage := &AWSFault{Service: "ec2", Effect: Hangs}
		node := reproduce(ctx, d, "EC2 hangs", outage, HaveUnit("kubelet", "inactive"))
		d.Remedy("EC2 answers again", func() { outage.Lift(ctx) })
		d.AwaitRecovery(ctx, node)
	})

	Trial("none", Within(5*time.Minute), func(ctx context.Context, d *Drill) {
		outage := &AWSFault{Service: "sts", Effect: Throttles, For: 3 * time.Minute}
		d.AwaitRecovery(ctx, reproduce(ctx, d, "STS throttles", outage, HaveLogged("aws-iam-authenticator", "throttled")))
	})
})
