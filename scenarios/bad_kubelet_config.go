// A template has put a number in quotes in kubelet's configuration. The bootstrap
// passes it on unchecked, and kubelet exits on it every five seconds.

package scenarios

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("bad-kubelet-config", "a quoted number in kubelet's configuration", Traits{Extra}, func() {
	reproduce := func(ctx context.Context, d *Drill) *Node {
		d.Control(ctx).Terminate(ctx)
		d.Fault(`maxPods is "58", in quotes`, func() { d.Boot.KubeletConfig = `"maxPods": "58"` }, SucceedAt(`grep -rl '"58"' /etc/kubernetes/kubelet`))
		node := d.Launch(ctx)
		d.AwaitSymptom(ctx, node, HaveNoNode(), CrashLoopWith("cannot unmarshal string"))
		return node
	}

	Trial("fix-config", Within(time.Minute), func(ctx context.Context, d *Drill) {
		node := reproduce(ctx, d)
		d.Remedy("take the quotes out", func() { node.Run(ctx, `grep -rl '"58"' /etc/kubernetes/kubelet | xargs sed -i 's/"58"/58/'`) })
		d.AwaitRecovery(ctx, node)
	})

	Trial("none", NotWithin(30*time.Second), func(ctx context.Context, d *Drill) {
		d.AwaitRecovery(ctx, reproduce(ctx, d))
	})
})
