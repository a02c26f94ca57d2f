// User data restarted containerd after the bootstrap, and now and then a node had
// no logs for ten minutes. Where kubelet's unit Requires containerd, systemd
// restarts kubelet too, and the key of its pending CSR is lost. Modelled: the signer
// holding the second CSR for ten minutes, which one person reported and nobody has
// explained. Since v20240625 the unit only Wants containerd, and is immune.

package scenarios

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("containerd-restart-during-csr", "containerd restarts while kubelet's CSR is pending", Traits{ReportedOn("al2"), FixedByAWS}, func() {
	const (
		step = "systemctl restart containerd; echo restarted containerd"
		// In the reports the step met the CSR by chance. Here a job of the user data waits for it.
		csrMade   = "/run/csr-made"
		stepLater = "systemd-run --quiet sh -c 'until [ -e " + csrMade + " ]; do sleep 1; done; " + step + "'"
	)

	reproduce := func(ctx context.Context, d *Drill) *Node {
		d.AsReported(ctx, Rules{HoldRepeat: 10 * time.Minute})
		d.Control(ctx).Terminate(ctx)
		d.Boot = Boot{Paused: true, After: stepLater}
		node := d.Launch(ctx)
		node.Proceed(ctx)
		d.Await(ctx, node, HaveCSRs(1))
		d.Fault("user data restarts containerd", func() { node.Run(ctx, "touch "+csrMade) }, node.RestartedDuringCSR("containerd"))
		d.AwaitSymptom(ctx, node, HaveCSRs(2), HaveCSR(CSRApproved), FailProbeWith(tlsError), HaveStarted("kubelet", 2))
		return node
	}

	Trial("restart-before-bootstrap", Within(90*time.Second), func(ctx context.Context, d *Drill) {
		node := reproduce(ctx, d)
		d.Remedy("replace the node with one that restarts containerd first", func() {
			d.Boot = Boot{Before: step}
			node.Replace(ctx)
			// The new node meets the same race, which has nothing left to set off.
			d.Await(ctx, node, HaveCSRs(1))
			node.Run(ctx, "touch "+csrMade)
		})
		d.AwaitRecovery(ctx, node)
		d.Assert(ctx, node, HaveLogged("cloud-init", "restarted containerd"))
	}, Headline)

	Trial("none", AfterStall(10*time.Minute, 11*time.Minute), func(ctx context.Context, d *Drill) {
		d.AwaitRecovery(ctx, reproduce(ctx, d))
	}, ImageSensitive)
})
