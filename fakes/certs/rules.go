// Package certs models EKS's closed-source approver and signer of kubelet
// serving certificates, from AWS's documentation and public reports.
package certs

import (
	"crypto/x509"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	certv1 "k8s.io/api/certificates/v1"
)

// Latency is how long EKS was seen to take over a CSR.
const Latency = 15 * time.Second

// Rules are the ways in which EKS's controller was reported to differ from its
// usual self. The zero value is EKS as it is today.
type Rules struct {
	// PassOverOneIn leaves the first CSR of one node in so many Pending for good.
	PassOverOneIn int
	// Seed chooses which nodes those are.
	Seed uint64
	// RefuseResourceNames withholds certificates from nodes named i-…, as in 2022.
	RefuseResourceNames bool
	// HoldRepeat withholds for so long a CSR made while the node's last was unissued.
	HoldRepeat time.Duration
}

// Describe names each rule in force, for a report.
func (r Rules) Describe() []string {
	described := []string{describeLatency()}
	if r.PassOverOneIn == 1 {
		described = append(described, "the approver passes over each node's first CSR")
	} else if r.PassOverOneIn > 1 {
		described = append(described, fmt.Sprintf("the approver passes over the first CSR of 1 node in %d (seed %d)", r.PassOverOneIn, r.Seed))
	}
	if r.RefuseResourceNames {
		described = append(described, "the signer refuses resource-name hostnames, as in 2022")
	}
	if r.HoldRepeat > 0 {
		described = append(described, r.describeHold())
	}
	return described
}

func describeLatency() string { return fmt.Sprintf("the approver takes %s a CSR", Latency) }

func (r Rules) describeHold() string {
	return fmt.Sprintf("the signer holds a node's repeated CSR for %s", r.HoldRepeat)
}

// passesOver picks exactly one of each run of PassOverOneIn nodes, counted from 0.
func (r Rules) passesOver(nth int) bool {
	if r.PassOverOneIn < 1 {
		return false
	}
	run := uint64(nth / r.PassOverOneIn)
	return rand.New(rand.NewPCG(r.Seed, run)).IntN(r.PassOverOneIn) == nth%r.PassOverOneIn
}

// checkShape is what the approver asks of the request itself.
func checkShape(csr *certv1.CertificateSigningRequest, request *x509.CertificateRequest) error {
	usages := slices.DeleteFunc(slices.Sorted(slices.Values(csr.Spec.Usages)), func(u certv1.KeyUsage) bool { return u == certv1.UsageKeyEncipherment })
	switch {
	case !slices.Equal(request.Subject.Organization, []string{"system:nodes"}) || !strings.HasPrefix(request.Subject.CommonName, "system:node:"):
		return fmt.Errorf("the subject %s is not a node's", request.Subject)
	case csr.Spec.Username != request.Subject.CommonName:
		return fmt.Errorf("the requester %s is not the subject %s", csr.Spec.Username, request.Subject.CommonName)
	case len(request.DNSNames)+len(request.IPAddresses) == 0 || len(request.EmailAddresses)+len(request.URIs) > 0:
		return errors.New("it must name DNS names or IP addresses, and nothing else")
	case !slices.Equal(usages, []certv1.KeyUsage{certv1.UsageDigitalSignature, certv1.UsageServerAuth}):
		return fmt.Errorf("the usages %v are not a server's", csr.Spec.Usages)
	}
	return nil
}

// checkNames is what the signer asks: every name must be one of the instance's own.
func (r Rules) checkNames(request *x509.CertificateRequest, own []string) error {
	names := slices.Clone(request.DNSNames)
	for _, ip := range request.IPAddresses {
		names = append(names, ip.String())
	}
	for _, name := range names {
		if !slices.Contains(own, name) || r.RefuseResourceNames && strings.HasPrefix(name, "i-") {
			return fmt.Errorf("cannot verify the name %s", name)
		}
	}
	return nil
}
