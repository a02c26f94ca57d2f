// The webhook outage as it was first reported, on Kubernetes 1.15: with no
// certificate, the webhook makes a new CSR every 15 minutes, and approving one
// overwrites the valid Secret. Modelled: the v1beta1 CSR API, which it still posts
// to, and the signer of that time.

package scenarios

import (
	"context"
	"time"

	"github.com/onsi/gomega"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("webhook-csr-flood", "the webhook floods an old cluster with CSRs", Traits{UsesWebhook, Extra}, func() {
	Trial("approve-csr", Within(30*time.Second), func(ctx context.Context, d *Drill) {
		webhook := reproduceWebhookOutage(ctx, d, LegacyCSRAPI)
		d.Remedy("approve its CSR by hand", func() { webhook.ApproveCSR(ctx) })
		d.AwaitRecovery(ctx, webhook)
		d.Check(ctx, webhook, HaveCSR(CSRIssued), gomega.Not(webhook.KeepItsSecret()))
	})

	Trial("none", NotWithin(time.Hour), func(ctx context.Context, d *Drill) {
		webhook := reproduceWebhookOutage(ctx, d, LegacyCSRAPI)
		d.AwaitRecovery(ctx, webhook)
		d.Check(ctx, webhook, HaveCSRs(4), HaveCSR(CSRPending))
	})
})
