// In a VPC with its own DHCP domain, kubelet names the node ip-….corp.example, while
// the authenticator names its user after EC2's private DNS name. A node may register
// only itself, so it gets 403. Current AMIs override the hostname; this one does not.

package scenarios

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("node-name-mismatch", "a custom DHCP domain, with no hostname override", Traits{NeedsLab("its-own-dhcp-options"), Extra}, func() {
	reproduce := func(ctx context.Context, d *Drill) *Node {
		d.Boot.KubeletFlags = []string{"--hostname-override="}
		d.Control(ctx).Terminate(ctx)
		d.Fault("DHCP gives out another domain", func() { d.SetDHCPDomain(ctx, "corp.example") }, SucceedAt("uname -n | grep corp.example"))
		node := d.Launch(ctx)
		d.AwaitSymptom(ctx, node, HaveNoNode(), HaveLogged("kubelet", "only its own Node object"))
		return node
	}

	Trial("hostname-override", Within(90*time.Second), func(ctx context.Context, d *Drill) {
		node := reproduce(ctx, d)
		d.Remedy("replace the node with one that overrides its hostname", func() {
			d.Boot = Boot{}
			node.Replace(ctx)
		})
		d.AwaitRecovery(ctx, node)
	})

	Trial("none", NotWithin(10*time.Minute), func(ctx context.Context, d *Drill) {
		d.AwaitRecovery(ctx, reproduce(ctx, d))
	})
})
