// The user data carries a valid CA of another cluster, as after a cluster has been
// made again under its old name. kubelet starts, and trusts no answer that it gets.

package scenarios

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("wrong-ca", "the user data has another cluster's CA", Traits{Extra}, func() {
	reproduce := func(ctx context.Context, d *Drill) *Node {
		d.Control(ctx).Terminate(ctx)
		ca := d.AnotherClustersCA()
		d.Fault("the user data has another cluster's CA", func() { d.Boot.CA = ca }, SucceedAt("base64 -w0 /etc/kubernetes/pki/ca.crt | grep -q "+ca[len(ca)-100:]))
		node := d.Launch(ctx)
		d.AwaitSymptom(ctx, node, HaveNoNode(), HaveLogged("kubelet", "x509: certificate signed by unknown authority"))
		return node
	}

	Trial("replace-instance", Within(90*time.Second), func(ctx context.Context, d *Drill) {
		node := reproduce(ctx, d)
		d.Remedy("fix the user data and replace the instance", func() {
			d.Boot = Boot{}
			node.Replace(ctx)
		})
		d.AwaitRecovery(ctx, node)
	})

	Trial("none", NotWithin(10*time.Minute), func(ctx context.Context, d *Drill) {
		d.AwaitRecovery(ctx, reproduce(ctx, d))
	})
})
