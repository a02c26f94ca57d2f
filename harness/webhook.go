package harness

import (
	"context"
	"errors"

	"github.com/eksdrill/eksdrill/harness/internal/lab"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
	"github.com/eksdrill/eksdrill/harness/internal/trial"
)

// A Webhook is the real pod-identity-webhook, in a lab. Its probe is a new pod,
// which has to be given its role.
type Webhook struct {
	drill   *Drill
	webhook *trial.Webhook
}

// A CSRAPI is the version of the certificates API that the webhook is served.
type CSRAPI bool

// The webhook asks for certificates only through v1beta1, which is gone since Kubernetes 1.22.
const (
	CurrentCSRAPI CSRAPI = false
	// LegacyCSRAPI puts a model of v1beta1 in front of the API server.
	LegacyCSRAPI CSRAPI = true
)

// ControlWebhook installs the webhook with a valid Secret, and returns it once its
// probe has passed. The scenario needs the trait [UsesWebhook].
func (d *Drill) ControlWebhook(ctx context.Context, api CSRAPI) *Webhook {
	if !d.spec.Needs(suite.Webhook) {
		d.must(errors.New("ControlWebhook needs the trait UsesWebhook on its scenario"))
	}
	d.trial.Step("control: a new pod gets its role")
	webhook, err := d.trial.InstallWebhook(ctx, bool(api))
	d.must(err)
	d.must(d.trial.Control(ctx, webhook))
	return &Webhook{d, webhook}
}

func (w *Webhook) target() trial.Target { return w.webhook }

// Restart returns once the new process listens.
func (w *Webhook) Restart(ctx context.Context) { w.drill.must(w.webhook.Restart(ctx)) }

// RestartDuringOutage restarts it while the API server refuses its connections,
// and then ends the outage.
func (w *Webhook) RestartDuringOutage(ctx context.Context) {
	w.drill.must(w.drill.trial.Lab.ConnectWebhook(ctx, false))
	w.Restart(ctx)
	w.drill.must(w.drill.trial.Lab.ConnectWebhook(ctx, true))
}

// RestartWithCertificateFiles restarts it out of band: with its certificate in
// files, as cert-manager would mount it, from now on.
func (w *Webhook) RestartWithCertificateFiles(ctx context.Context) {
	w.webhook.UseFiles()
	w.Restart(ctx)
}

// ApproveCSR approves its newest CSR by hand.
func (w *Webhook) ApproveCSR(ctx context.Context) { w.drill.approveNewest(ctx, lab.WebhookUser) }

// KeepItsSecret matches while the Secret holds the valid certificate that it was installed with.
func (w *Webhook) KeepItsSecret() Matcher {
	return newMatcher("the Secret to hold its first certificate", func(s *State) (trial.Observation, error) {
		intact, err := w.webhook.SecretIntact(s.ctx)
		return trial.Saw(intact, "the Secret is intact: %t", intact), err
	})
}
