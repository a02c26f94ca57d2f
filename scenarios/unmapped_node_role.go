// The commonest reason that nodes never join: the cluster does not know their
// role, and kubelet gets 401. Its entry has an IAM path, which STS leaves out; or it
// was removed; or a typo made the authenticator drop every entry; or the access entry
// is missing. Modelled: STS, and access entries as a file that the authenticator reads.

package scenarios

import (
	"context"
	"time"

	"github.com/onsi/gomega"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("unmapped-node-role", "the cluster does not know the node's role", Traits{NeedsLab("aws-auth-of-its-own"), Extra}, func() {
	reproduce := func(ctx context.Context, d *Drill, what string, unmap func()) *Node {
		d.Control(ctx).Terminate(ctx)
		d.Fault(what, unmap, BeUnknownToCluster())
		node := d.Launch(ctx)
		d.AwaitSymptom(ctx, node, HaveNoNode(), HaveLogged("kubelet", "Unauthorized"))
		return node
	}
	edit := func(what, right, wrong, fix string) func(context.Context, *Drill) {
		return func(ctx context.Context, d *Drill) {
			node := reproduce(ctx, d, what, func() { d.ReplaceInAWSAuth(ctx, right, wrong) })
			d.Remedy(fix, func() { d.ReplaceInAWSAuth(ctx, wrong, right) })
			d.AwaitRecovery(ctx, node)
		}
	}

	Trial("strip-path", Within(90*time.Second), edit("the entry's rolearn has an IAM path", ":role/", ":role/nodes/", "take the path out"), EditsAWSAuth)

	Trial("fix-typo", Within(90*time.Second), edit("a typo breaks the YAML of mapRoles", `"groups":[`, `"groups":[[`, "fix the typo"), EditsAWSAuth)

	Trial("restore-entry", Within(time.Minute), func(ctx context.Context, d *Drill) {
		node := d.Control(ctx)
		d.Fault("the entry is removed under a running node", func() { d.UnmapRole(ctx) }, BeUnknownToCluster())
		d.Await(ctx, node, FailProbe()) // once the API server's and kubelet's caches have expired
		d.AwaitSymptom(ctx, node, gomega.Not(BeReady()), HaveLogged("kubelet", "Unauthorized"))
		d.Remedy("put the entry back", func() { d.RestoreRole(ctx) })
		d.AwaitRecovery(ctx, node)
	}, EditsAWSAuth)

	Trial("create-access-entry", Within(90*time.Second), func(ctx context.Context, d *Drill) {
		node := reproduce(ctx, d, "the role has no access entry", func() { d.UnmapRole(ctx) })
		d.Remedy("create an EC2_LINUX access entry", func() { d.RestoreRole(ctx) })
		d.AwaitRecovery(ctx, node)
	}, EditsAccessEntries)

	Trial("none", NotWithin(5*time.Minute), func(ctx context.Context, d *Drill) {
		d.AwaitRecovery(ctx, reproduce(ctx, d, "the role has no entry", func() { d.UnmapRole(ctx) }))
	}, EditsAWSAuth)
})
