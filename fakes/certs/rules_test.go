package certs

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"testing"

	certv1 "k8s.io/api/certificates/v1"
)

const nodeUser = "system:node:ip-10-0-0-10.internal"

func kubeletRequest() (*certv1.CertificateSigningRequest, *x509.CertificateRequest) {
	return &certv1.CertificateSigningRequest{Spec: certv1.CertificateSigningRequestSpec{Username: nodeUser, Usages: []certv1.KeyUsage{certv1.UsageServerAuth, certv1.UsageDigitalSignature}}},
		&x509.CertificateRequest{Subject: pkix.Name{CommonName: nodeUser, Organization: []string{"system:nodes"}}, DNSNames: []string{"ip-10-0-0-10.internal"}, IPAddresses: []net.IP{{10, 0, 0, 10}}}
}

func TestWhatTheApproverAccepts(t *testing.T) {
	type csr = certv1.CertificateSigningRequest
	for name, test := range map[string]struct {
		change   func(*csr, *x509.CertificateRequest)
		accepted bool
	}{
		"kubelet's own": {func(*csr, *x509.CertificateRequest) {}, true},
		"before 1.27": {func(c *csr, _ *x509.CertificateRequest) {
			c.Spec.Usages = append(c.Spec.Usages, certv1.UsageKeyEncipherment)
		}, true},
		"another requester": {func(c *csr, _ *x509.CertificateRequest) { c.Spec.Username = "test" }, false},
		"client usage": {func(c *csr, _ *x509.CertificateRequest) {
			c.Spec.Usages = append(c.Spec.Usages, certv1.UsageClientAuth)
		}, false},
		"another group":    {func(_ *csr, r *x509.CertificateRequest) { r.Subject.Organization = []string{"system:masters"} }, false},
		"no names":         {func(_ *csr, r *x509.CertificateRequest) { r.DNSNames, r.IPAddresses = nil, nil }, false},
		"an email address": {func(_ *csr, r *x509.CertificateRequest) { r.EmailAddresses = []string{"a@example.com"} }, false},
	} {
		object, request := kubeletRequest()
		test.change(object, request)
		if err := checkShape(object, request); (err == nil) != test.accepted {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheSignerVerifiesEveryName(t *testing.T) {
	_, request := kubeletRequest()
	own := []string{"ip-10-0-0-10.internal", "i-0123.internal", "10.0.0.10"}
	if err := (Rules{RefuseResourceNames: true}).checkNames(request, own); err != nil {
		t.Error(err)
	}
	if (Rules{}).checkNames(request, own[:2]) == nil {
		t.Error("an address that the instance does not have was accepted")
	}
	request.DNSNames = []string{"i-0123.internal"}
	if (Rules{}).checkNames(request, own) != nil || (Rules{RefuseResourceNames: true}).checkNames(request, own) == nil {
		t.Error("a resource name must be accepted today, and refused under the rule of 2022")
	}
}

func TestExactlyOneNodeInFiveIsPassedOver(t *testing.T) {
	choices := map[int]bool{}
	for seed := range uint64(50) {
		count := 0
		for nth := range 50 {
			if (Rules{PassOverOneIn: 5, Seed: seed}).passesOver(nth) {
				count, choices[nth] = count+1, true
			}
		}
		if count != 10 {
			t.Errorf("seed %d passes over %d of 50", seed, count)
		}
	}
	if len(choices) != 50 {
		t.Errorf("the seeds choose only %d of the 50 nodes", len(choices))
	}
}
