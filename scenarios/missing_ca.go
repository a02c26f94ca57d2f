// Instances never joined, and kubelet, when someone started it, could not read
// ca.crt. The user data had died or hung before the bootstrap, and a reboot does not
// run it again. On AL2023 nodeadm writes ca.crt first, and a dying script does no
// harm, but a hung one keeps kubelet from starting. Modelled: cloud-init's order.

package scenarios

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("missing-ca", "user data dies or hangs before the bootstrap", Traits{ReportedOn("al2")}, func() {
	const dies, hangs = "exit 1", "sleep infinity"

	reproduce := func(ctx context.Context, d *Drill, step string) *Node {
		d.Control(ctx).Terminate(ctx)
		if d.Family() == AL2023 {
			step = hangs
		}
		d.Fault("user data runs `"+step+"` before the bootstrap", func() { d.Boot.Before = "echo stopping short; " + step }, HaveLogged("cloud-init", "stopping short"))
		node := d.Launch(ctx)
		if d.Family() == AL2023 {
			d.AwaitSymptom(ctx, node, HaveNoNode(), HaveUnit("cloud-final", "activating"), HaveUnit("kubelet", "inactive"))
			return node
		}
		d.Await(ctx, node, HaveLogged("cloud-init", "stopping short"))
		node.Reboot(ctx)
		node.Run(ctx, "systemctl start kubelet")
		d.AwaitSymptom(ctx, node, HaveNoNode(), HaveNoCA(), CrashLoopWith("unable to read certificate-authority", "unable to load client CA file"))
		return node
	}

	Trial("rerun-bootstrap", Within(time.Minute), func(ctx context.Context, d *Drill) {
		node := reproduce(ctx, d, dies)
		d.Remedy("run the bootstrap by hand", func() { node.Bootstrap(ctx) })
		d.AwaitRecovery(ctx, node)
	}, Headline, ImageSensitive)

	Trial("replace-instance", Within(90*time.Second), func(ctx context.Context, d *Drill) {
		node := reproduce(ctx, d, hangs)
		d.Remedy("fix the user data and replace the instance", func() {
			d.Boot = Boot{}
			node.Replace(ctx)
		})
		d.AwaitRecovery(ctx, node)
	})

	Trial("none", NotWithin(5*time.Minute), func(ctx context.Context, d *Drill) {
		d.AwaitRecovery(ctx, reproduce(ctx, d, dies))
	})
})
