// In early 2019, a fifth of the nodes that were launched along with their cluster
// never joined, and their group kept them. bootstrap.sh asked for the CA while the
// cluster was CREATING; the CLI printed "None", which is valid base64 for three
// bytes. Modelled: that script, the CLI's output, and the group's health check.

package scenarios

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("invalid-ca", "a node bootstraps while its cluster is CREATING", Traits{ReportedOn("al2"), OnlyFamily(AL2), NeedsLab("a-cluster-that-is-being-created")}, func() {
	const reportUnhealthy = `cd /etc/systemd/system
		printf '[Unit]\nStartLimitIntervalSec=60\nStartLimitBurst=2\nOnFailure=unhealthy.service\n' >kubelet.service.d/unhealthy.conf
		printf '[Service]\nExecStart=/usr/bin/aws autoscaling set-instance-health --health-status Unhealthy --instance-id %s\n' "$ID" >unhealthy.service
		systemctl daemon-reload`

	reproduce := func(ctx context.Context, d *Drill) (*Group, *Node) {
		d.Control(ctx).Terminate(ctx)
		describe := "$(aws eks describe-cluster --name " + d.ClusterName() + " --output text --query cluster."
		d.Boot = Boot{CA: describe + "certificateAuthority.data)", Endpoint: describe + "endpoint)"}
		d.Fault("the cluster is still CREATING", func() { d.SetClusterStatus(ctx, "CREATING") }, HaveCAOfSize(3))
		group := d.LaunchGroup(ctx)
		node := group.Member(ctx)
		d.Await(ctx, group, HaveStarted("kubelet", 1))
		d.SetClusterStatus(ctx, "ACTIVE")
		d.AwaitSymptom(ctx, group, HaveNoNode(), group.Keep(node), CrashLoopWith("data does not contain any valid RSA or ECDSA certificates"))
		return group, node
	}

	Trial("replace-instance", Within(90*time.Second), func(ctx context.Context, d *Drill) {
		group, _ := reproduce(ctx, d)
		d.Remedy("have the group replace the instance", func() { group.MarkUnhealthy(ctx) })
		d.AwaitRecovery(ctx, group)
	})

	Trial("asg-health", Within(3*time.Minute), func(ctx context.Context, d *Drill) {
		group, node := reproduce(ctx, d)
		d.Remedy("have kubelet's unit report the instance unhealthy", func() { node.Run(ctx, "ID="+node.ID()+"\n"+reportUnhealthy) })
		d.AwaitRecovery(ctx, group)
	})

	Trial("none", NotWithin(30*time.Second), func(ctx context.Context, d *Drill) {
		group, _ := reproduce(ctx, d)
		d.AwaitRecovery(ctx, group)
	})
})
