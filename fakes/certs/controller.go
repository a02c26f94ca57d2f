package certs

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	authzv1 "k8s.io/api/authorization/v1"
	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// LegacySigner takes the place of kubernetes.io/legacy-unknown, which today's API
// refuses. Its CSRs are never approved here, and are signed once someone has.
const LegacySigner = "eksdrill.dev/legacy-unknown"

// Clock is the time that the controller's delays run on.
type Clock interface {
	Now() time.Duration
	Sleep(ctx context.Context, d time.Duration) error
}

// A Controller approves and signs the CSRs that it is shown.
type Controller struct {
	Kube      kubernetes.Interface
	EC2       ec2.DescribeInstancesAPIClient
	Authority *Authority
	Clock     Clock
	Log       *slog.Logger
	// Note is told of each thing that the model decides, or has delayed for so long.
	Note func(what string, took time.Duration)

	mu     sync.Mutex
	rules  Rules
	cases  map[string]*csrCase // by CSR name
	latest map[string]*csrCase // by subject
	nodes  int                 // first seen under the present rules
}

// A csrCase is what the controller knows of one CSR.
type csrCase struct {
	request   *x509.CertificateRequest
	rules     Rules
	notBefore time.Duration // for signing
	held      bool
	signing   bool
	issued    bool
}

// SetRules applies rules to the CSRs made from now on.
func (c *Controller) SetRules(rules Rules) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rules, c.nodes = rules, 0
}

// Observe takes a CSR that was created or changed, and starts what is due for it.
func (c *Controller) Observe(ctx context.Context, csr *certv1.CertificateSigningRequest) {
	if csr.Spec.SignerName != certv1.KubeletServingSignerName && csr.Spec.SignerName != LegacySigner {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	d, known := c.cases[csr.Name]
	if !known {
		if d = c.open(ctx, csr); d == nil {
			return
		}
	}
	d.issued = len(csr.Status.Certificate) > 0
	approved := slices.ContainsFunc(csr.Status.Conditions, func(c certv1.CertificateSigningRequestCondition) bool { return c.Type == certv1.CertificateApproved })
	if approved && !d.issued && !d.signing {
		d.signing = true
		if d.held {
			c.Note(d.rules.describeHold(), 0)
		}
		go c.persist(ctx, csr.Name, d.notBefore-c.Clock.Now(), func(latest *certv1.CertificateSigningRequest) error { return c.sign(ctx, latest, d) })
	}
}

func (c *Controller) open(ctx context.Context, csr *certv1.CertificateSigningRequest) *csrCase {
	block, _ := pem.Decode(csr.Spec.Request)
	if block == nil {
		return nil
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return nil
	}
	if c.cases == nil {
		c.cases, c.latest = map[string]*csrCase{}, map[string]*csrCase{}
	}
	d := &csrCase{request: request, rules: c.rules}
	previous := c.latest[request.Subject.CommonName]
	c.cases[csr.Name], c.latest[request.Subject.CommonName] = d, d
	if csr.Spec.SignerName == LegacySigner {
		return d
	}
	if previous == nil {
		if c.nodes++; c.rules.passesOver(c.nodes - 1) {
			c.Log.Info("passed over, by rule", "csr", csr.Name)
			c.Note("the approver passes over a node's first CSR", 0)
			return d
		}
	} else if !previous.issued {
		d.notBefore, d.held = c.Clock.Now()+c.rules.HoldRepeat, c.rules.HoldRepeat > Latency
	}
	go c.persist(ctx, csr.Name, Latency, func(latest *certv1.CertificateSigningRequest) error { return c.approve(ctx, latest, d) })
	return d
}

// persist acts on a CSR after a delay, and again while a call fails.
func (c *Controller) persist(ctx context.Context, name string, delay time.Duration, act func(*certv1.CertificateSigningRequest) error) {
	for ; c.Clock.Sleep(ctx, delay) == nil; delay = Latency {
		csr, err := c.Kube.CertificatesV1().CertificateSigningRequests().Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			err = act(csr)
		}
		if err == nil || apierrors.IsNotFound(err) {
			return
		}
		c.Log.Warn("will try again", "csr", name, "error", err)
	}
}

// approve never denies: a CSR that it does not like stays Pending.
func (c *Controller) approve(ctx context.Context, csr *certv1.CertificateSigningRequest, d *csrCase) error {
	if len(csr.Status.Conditions) > 0 {
		return nil
	}
	review, err := c.Kube.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authzv1.SubjectAccessReview{Spec: authzv1.SubjectAccessReviewSpec{
		User: csr.Spec.Username, Groups: csr.Spec.Groups,
		ResourceAttributes: &authzv1.ResourceAttributes{Group: certv1.GroupName, Resource: "certificatesigningrequests", Subresource: "selfnodeserver", Verb: "create"},
	}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	objection := checkShape(csr, d.request)
	if objection == nil && !review.Status.Allowed {
		objection = errors.New("the requester may not create selfnodeserver")
	}
	if objection != nil {
		c.Log.Info("left Pending", "csr", csr.Name, "reason", objection)
		c.Note("the approver leaves Pending a CSR that breaks its inferred rules", 0)
		return nil
	}
	c.Note(describeLatency(), Latency)
	csr.Status.Conditions = []certv1.CertificateSigningRequestCondition{{Type: certv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "AutoApproved"}}
	_, err = c.Kube.CertificatesV1().CertificateSigningRequests().UpdateApproval(ctx, csr.Name, csr, metav1.UpdateOptions{})
	return err
}

func (c *Controller) sign(ctx context.Context, csr *certv1.CertificateSigningRequest, d *csrCase) error {
	if csr.Spec.SignerName != LegacySigner {
		own, err := c.namesOf(ctx, csr.Spec.Extra["sessionName"])
		if err != nil {
			return err
		}
		if objection := d.rules.checkNames(d.request, own); objection != nil {
			c.Log.Info("left Approved, not Issued", "csr", csr.Name, "reason", objection)
			c.Note("the signer does not sign a name that it cannot verify", 0)
			return nil
		}
	}
	if d.held {
		c.Note(d.rules.describeHold(), d.rules.HoldRepeat)
	}
	var err error
	csr.Status.Certificate, err = c.Authority.sign(&x509.Certificate{
		Subject: d.request.Subject, DNSNames: d.request.DNSNames, IPAddresses: d.request.IPAddresses,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, d.request.PublicKey)
	if err != nil {
		return err
	}
	if _, err = c.Kube.CertificatesV1().CertificateSigningRequests().UpdateStatus(ctx, csr, metav1.UpdateOptions{}); err == nil {
		c.Log.Info("issued", "csr", csr.Name, "subject", d.request.Subject.CommonName)
	}
	return err
}

// namesOf asks EC2 about the instance that the requester's session is named for.
func (c *Controller) namesOf(ctx context.Context, session []string) ([]string, error) {
	if len(session) != 1 {
		return nil, nil
	}
	found, err := c.EC2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: session})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, reservation := range found.Reservations {
		for _, i := range reservation.Instances {
			names = append(names, aws.ToStringSlice([]*string{i.InstanceId, i.PrivateDnsName, i.PrivateIpAddress, i.PublicDnsName, i.PublicIpAddress})...)
		}
	}
	return names, nil
}
