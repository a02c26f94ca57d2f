package trial

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksdrill/eksdrill/fakes/certs"
	"github.com/eksdrill/eksdrill/harness/internal/cluster"
	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
	"github.com/eksdrill/eksdrill/harness/internal/probe"
	"github.com/eksdrill/eksdrill/reports"
)

// workload is the service account that should get a role.
const workload = "eksdrill-workload"

// A Webhook is the real pod-identity-webhook, installed in a lab.
type Webhook struct {
	trial       *Trial
	options     lab.WebhookOptions
	certificate certs.KeyPair
}

// InstallWebhook installs the webhook as its manifests do, with a valid Secret.
func (t *Trial) InstallWebhook(ctx context.Context, legacyCSRs bool) (*Webhook, error) {
	c := t.Cluster.API
	w := &Webhook{trial: t, options: lab.WebhookOptions{LegacyCSRs: legacyCSRs}}
	t.webhook = w
	t.Record.Real = append(t.Record.Real, t.DescribeProgram(lab.Webhook))
	if legacyCSRs {
		t.Record.Modelled = append(t.Record.Modelled, "the v1beta1 CSR API of Kubernetes 1.21, translated in front of the API server")
	}
	service := lab.Webhook + "." + lab.WebhookNamespace
	var err error
	if w.certificate, err = t.Lab.ServerCertificate(ctx, service+".svc", lab.Webhook, service, service+".svc.cluster.local"); err != nil {
		return nil, err
	}
	meta, create := metav1.ObjectMeta{Name: lab.Webhook}, metav1.CreateOptions{}
	_, secretErr := c.Kube.CoreV1().Secrets(lab.WebhookNamespace).Create(ctx, &corev1.Secret{
		ObjectMeta: meta, Type: corev1.SecretTypeTLS, Data: map[string][]byte{corev1.TLSCertKey: w.certificate.Cert, corev1.TLSPrivateKeyKey: w.certificate.Key},
	}, create)
	// It runs beside the API server, which still checks it under the Service's name.
	_, serviceErr := c.Kube.CoreV1().Services(lab.WebhookNamespace).Create(ctx, &corev1.Service{
		ObjectMeta: meta, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"},
	}, create)
	_, accountErr := c.Kube.CoreV1().ServiceAccounts(eks.Namespace).Create(ctx, &corev1.ServiceAccount{
		ObjectMeta: metav1.ObjectMeta{Name: workload, Annotations: map[string]string{"eks.amazonaws.com/role-arn": c.RoleARN(workload)}},
	}, create)
	_, hookErr := c.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(ctx, &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: meta,
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: lab.Webhook + ".amazonaws.com", FailurePolicy: new(admissionv1.Ignore), SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1beta1"},
			ClientConfig: admissionv1.WebhookClientConfig{
				CABundle: c.REST.CAData,
				Service:  &admissionv1.ServiceReference{Namespace: lab.WebhookNamespace, Name: lab.Webhook, Path: new("/mutate"), Port: new(int32(lab.WebhookPort))},
			},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
		}},
	}, create)
	if err := cmp.Or(secretErr, serviceErr, accountErr, hookErr); err != nil {
		return nil, err
	}
	return w, w.Restart(ctx)
}

// Restart returns once the new process listens.
func (w *Webhook) Restart(ctx context.Context) error {
	w.note(reports.Waiting, "starting")
	number, err := w.trial.Lab.StartWebhook(ctx, w.options)
	w.note(reports.Up, fmt.Sprintf("process %d listens", number))
	return err
}

// UseFiles has the next process take its certificate from files, not from the API.
func (w *Webhook) UseFiles() { w.options.Certificate = w.certificate }

func (w *Webhook) note(state reports.State, text string) {
	w.trial.Cluster.Note("", reports.LaneWebhook, state, evidence.Told("%s", text))
}

// Look has a new pod admitted, as a dry run. The probe fails if that did not get its role.
func (w *Webhook) Look(ctx context.Context) (*Look, error) {
	look := &Look{Subject: lab.Webhook, CSRs: w.trial.Cluster.CSRs(lab.WebhookUser)}
	pod, err := w.trial.Cluster.API.Kube.CoreV1().Pods(eks.Namespace).Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: workload},
		Spec:       corev1.PodSpec{ServiceAccountName: workload, Containers: []corev1.Container{{Name: "app", Image: w.trial.Cluster.ProbeImage}}},
	}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return nil, err
	}
	if !slices.Contains(pod.Spec.Containers[0].Env, corev1.EnvVar{Name: "AWS_ROLE_ARN", Value: w.trial.Cluster.API.RoleARN(workload)}) {
		look.Probe = probe.Told("a new pod was admitted without AWS_ROLE_ARN")
	}
	w.trial.Cluster.NoteProbe("", look.Probe)
	return look, nil
}

// SecretIntact reports whether the Secret still holds the certificate that it was given.
func (w *Webhook) SecretIntact(ctx context.Context) (bool, error) {
	secret, err := w.trial.Cluster.API.Kube.CoreV1().Secrets(lab.WebhookNamespace).Get(ctx, lab.Webhook, metav1.GetOptions{})
	return err == nil && bytes.Equal(secret.Data[corev1.TLSCertKey], w.certificate.Cert), err
}

// events are the webhook's CSRs and its first error.
func (w *Webhook) events(ctx context.Context) []cluster.Event {
	events := csrEvents("", w.trial.Cluster.CSRs(lab.WebhookUser))
	log, _ := w.trial.Lab.Log(ctx, lab.Webhook) // a lab that has died has said why already
	for line := range strings.Lines(log) {
		// klog's header: E0102 15:04:05.000000, in the lab's UTC.
		if at, err := time.Parse("2006 E0102 15:04:05.000000", fmt.Sprintf("%d %.21s", time.Now().UTC().Year(), line)); err == nil {
			quote := evidence.Quote{Text: strings.TrimSpace(line), Origin: reports.FromUpstream}
			return append(events, cluster.Event{At: at, Lane: reports.LaneWebhook, Quote: quote})
		}
	}
	return events
}
