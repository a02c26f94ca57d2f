// About one new node in five had a well-formed first CSR that stayed Pending, until
// kubelet gave up on it or was restarted. Why EKS passed it over is not known.
// Modelled: the approver passing over it. The wait that follows is kubelet's own.

package scenarios

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("pending-first-csr", "the approver passes over a node's first CSR", Traits{NeedsLab("a-scripted-approver")}, func() {
	// The reporter's workaround: a job that looks for the error once a minute.
	const watchdog = `systemd-run --unit kubelet-watchdog sh -c '
		until sleep 60; journalctl --unit kubelet | grep -q "TLS handshake error"; do :; done
		systemctl restart kubelet'`

	reproduce := func(ctx context.Context, d *Drill) *Node {
		d.Control(ctx).Terminate(ctx)
		d.Fault("the approver passes over the first CSR", func() { d.SetRules(ctx, Rules{PassOverOneIn: 1}) }, HaveFirstCSRPendingFor(30*time.Second))
		node := d.Launch(ctx)
		d.AwaitSymptom(ctx, node, BeReady(), HaveCSR(CSRPending), HaveCSRFrom(Itself), FailProbeWith(tlsError))
		return node
	}

	Trial("restart-kubelet", Within(time.Minute), func(ctx context.Context, d *Drill) {
		node := reproduce(ctx, d)
		d.Remedy("restart kubelet", func() { node.Restart(ctx, "kubelet") })
		d.AwaitRecovery(ctx, node)
	}, ImageSensitive)

	Trial("watchdog", Within(3*time.Minute), func(ctx context.Context, d *Drill) {
		node := reproduce(ctx, d)
		d.Remedy("install a watchdog", func() { node.Run(ctx, watchdog) })
		d.AwaitRecovery(ctx, node)
	})

	Trial("none", AfterStall(15*time.Minute, 17*time.Minute), func(ctx context.Context, d *Drill) {
		d.AwaitRecovery(ctx, reproduce(ctx, d))
	}, ImageSensitive)
})
