package lab

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"

	certv1 "k8s.io/api/certificates/v1"
	certv1beta1 "k8s.io/api/certificates/v1beta1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/eksdrill/eksdrill/fakes/certs"
)

// Where the webhook is found. Its Service and its Secret go by its name.
const (
	Webhook          = "pod-identity-webhook"
	WebhookNamespace = "kube-system"
	WebhookPort      = 8443
	// WebhookUser is who it is to the API server.
	WebhookUser = "system:serviceaccount:" + WebhookNamespace + ":" + Webhook

	webhookGateAddr = "127.0.0.1:6444"
)

// WebhookOptions say how the webhook gets its certificate.
type WebhookOptions struct {
	// Certificate is handed over as files. Without one, the webhook reads its Secret.
	Certificate certs.KeyPair
	// LegacyCSRs serves it the v1beta1 CSR API of Kubernetes 1.21.
	LegacyCSRs bool
}

// webhook runs the real pod-identity-webhook behind a gate to the API server
// that can be closed.
type webhook struct {
	lab        *lab
	gate       http.Handler
	disconnect func()
	process    *daemon
	starts     int
}

func (w *webhook) start(ctx context.Context, options WebhookOptions) (int, error) {
	l := w.lab
	if w.process != nil {
		w.process.stop()
	} else if err := w.install(ctx, options.LegacyCSRs); err != nil {
		return 0, err
	}
	args := []string{"--kube-api=http://" + webhookGateAddr, "--port=8443", "--namespace=" + WebhookNamespace, "--service-name=" + Webhook, "--tls-secret=" + Webhook}
	if pair := options.Certificate; pair.Cert != nil {
		if err := l.writePKI(map[string][]byte{"webhook.crt": pair.Cert, "webhook.key": pair.Key}); err != nil {
			return 0, err
		}
		args = append(args, "--in-cluster=false", "--tls-cert="+l.pki("webhook.crt"), "--tls-key="+l.pki("webhook.key"))
	}
	w.process = new(l.daemons.start(ctx, Webhook, args, nil))
	w.starts++
	return w.starts, w.process.await(ctx, "Listening on :8443")
}

func (w *webhook) install(ctx context.Context, legacyCSRs bool) error {
	l := w.lab
	read := []string{"get", "list", "watch"}
	if err := l.grant(ctx, Webhook, []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: WebhookUser}},
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"serviceaccounts"}, Verbs: read},
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{Webhook}, Verbs: []string{"get", "update"}},
		rbacv1.PolicyRule{APIGroups: []string{certv1.GroupName}, Resources: []string{"certificatesigningrequests"}, Verbs: append(read, "create")},
	); err != nil {
		return err
	}
	identity, err := l.authority.Client(WebhookUser)
	if err != nil {
		return err
	}
	config := rest.CopyConfig(l.rest)
	config.CertData, config.KeyData = identity.Cert, identity.Key
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: l.apiAddress})
	proxy.Transport, proxy.FlushInterval, proxy.ErrorLog = client.Transport, -1, slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	gate := http.NewServeMux()
	gate.Handle("/", proxy)
	if legacyCSRs {
		kube, err := kubernetes.NewForConfigAndClient(config, client)
		if err != nil {
			return err
		}
		gate.Handle("POST /apis/certificates.k8s.io/v1beta1/certificatesigningrequests", translateCSR(kube))
	}
	w.gate = gate
	return w.connect(ctx, true)
}

func (w *webhook) connect(ctx context.Context, connected bool) error {
	if w.disconnect != nil {
		w.disconnect()
		w.disconnect = nil
	}
	if !connected {
		return nil
	}
	listeners, err := w.lab.listen(ctx, webhookGateAddr)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	w.disconnect = func() {
		cancel()
		_ = listeners[0].Close() // at once, so that the very next connection is refused
	}
	go serve(ctx, listeners[0], w.gate)
	return nil
}

// translateCSR creates a v1beta1 CSR through v1. The client watches it through v1 itself.
func translateCSR(kube kubernetes.Interface) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var old certv1beta1.CertificateSigningRequest
		body, _ := io.ReadAll(r.Body)
		if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, &old); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		csr := &certv1.CertificateSigningRequest{ObjectMeta: old.ObjectMeta, Spec: certv1.CertificateSigningRequestSpec{Request: old.Spec.Request, SignerName: certs.LegacySigner}}
		for _, usage := range old.Spec.Usages {
			csr.Spec.Usages = append(csr.Spec.Usages, certv1.KeyUsage(usage))
		}
		csr, err := kube.CertificatesV1().CertificateSigningRequests().Create(r.Context(), csr, metav1.CreateOptions{})
		if err == nil {
			old.ObjectMeta = csr.ObjectMeta
			body, err = runtime.Encode(scheme.Codecs.LegacyCodec(certv1beta1.SchemeGroupVersion), &old)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusCreated)
		_, _ = w.Write(body)
	}
}
