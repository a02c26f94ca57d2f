// The pod-identity webhook restarted while the API server was overloaded, and from
// then on pods silently came up without their roles. It reads its Secret once, and
// takes any error for "no certificate". Its failure policy is Ignore, so nothing
// complains. Modelled: only the outage, as refused connections.

package scenarios

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

// reproduceWebhookOutage is also the start of webhook-csr-flood.
func reproduceWebhookOutage(ctx context.Context, d *Drill, api CSRAPI) *Webhook {
	webhook := d.ControlWebhook(ctx, api)
	d.Fault("the webhook restarts while it cannot reach the API", func() { webhook.RestartDuringOutage(ctx) },
		HaveLogged("pod-identity-webhook", "Error fetching secret"))
	d.AwaitSymptom(ctx, webhook, HaveLogged("pod-identity-webhook", "no serving certificate available for the webhook"), webhook.KeepItsSecret())
	return webhook
}

var _ = Scenario("webhook-restart-api-outage", "the pod-identity webhook restarts during an API outage", Traits{UsesWebhook}, func() {
	Trial("restart-webhook", Within(30*time.Second), func(ctx context.Context, d *Drill) {
		webhook := reproduceWebhookOutage(ctx, d, CurrentCSRAPI)
		d.Remedy("restart the webhook", func() { webhook.Restart(ctx) })
		d.AwaitRecovery(ctx, webhook)
	}, Headline)

	Trial("out-of-band-cert", Within(30*time.Second), func(ctx context.Context, d *Drill) {
		webhook := reproduceWebhookOutage(ctx, d, CurrentCSRAPI)
		d.Remedy("give it its certificate as files", func() { webhook.RestartWithCertificateFiles(ctx) })
		d.AwaitRecovery(ctx, webhook)

		webhook.RestartDuringOutage(ctx)
		d.Await(ctx, webhook, PassProbe())
	})

	Trial("none", NotWithin(time.Hour), func(ctx context.Context, d *Drill) {
		d.AwaitRecovery(ctx, reproduceWebhookOutage(ctx, d, CurrentCSRAPI))
	})
})
