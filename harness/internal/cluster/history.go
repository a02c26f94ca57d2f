package cluster

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certinformers "k8s.io/client-go/informers/certificates/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/harness/internal/probe"
)

type readiness struct {
	at    time.Time
	ready bool
}

// nodeHistory is what Kubernetes has shown of one instance.
type nodeHistory struct {
	// object is nil before registration and after deletion, when last still holds it.
	object, last           *corev1.Node
	pod                    *corev1.Pod
	registered, podRunning time.Time
	ready                  []readiness
	csrs                   []evidence.CSR
}

// history stamps what the API server tells with wall time, which the timeline
// turns into lab time later: an event may arrive in the middle of a skip.
type history struct {
	mu sync.Mutex
	// subjects is keyed by instance id or, for the CSRs of others, by user name.
	subjects map[string]nodeHistory
}

// watch follows the cluster until lifetime ends.
func watch(lifetime, ctx context.Context, kube kubernetes.Interface, owner eks.Owner) (*history, error) {
	h := &history{subjects: map[string]nodeHistory{}}
	ownPods := func(options *metav1.ListOptions) {
		eks.WatchForever(options)
		options.LabelSelector = eks.TrialTag + "=" + owner.Trial + "," + probe.InstanceLabel
	}
	informers := []cache.SharedIndexInformer{
		follow(coreinformers.NewFilteredNodeInformer(kube, 0, nil, eks.WatchForever), h.onNode),
		follow(certinformers.NewFilteredCertificateSigningRequestInformer(kube, 0, nil, eks.WatchForever), h.onCSR),
		follow(coreinformers.NewFilteredPodInformer(kube, eks.Namespace, 0, nil, ownPods), h.onPod),
	}
	for _, informer := range informers {
		go informer.RunWithContext(lifetime)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for _, informer := range informers {
		select {
		case <-informer.HasSyncedChecker().Done():
		case <-ctx.Done():
			return nil, fmt.Errorf("listing Nodes, CSRs and pods: %w", ctx.Err())
		}
	}
	return h, nil
}

func follow[T any](informer cache.SharedIndexInformer, handle func(object *T, deleted bool)) cache.SharedIndexInformer {
	relay := func(object any, deleted bool) {
		if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		handle(object.(*T), deleted)
	}
	// This fails only on an informer that has stopped.
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { relay(object, false) },
		UpdateFunc: func(_, object any) { relay(object, false) },
		DeleteFunc: func(object any) { relay(object, true) },
	})
	return informer
}

func (h *history) update(subject string, change func(*nodeHistory)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	known := h.subjects[subject]
	change(&known)
	h.subjects[subject] = known
}

func (h *history) of(subject string) nodeHistory {
	h.mu.Lock()
	defer h.mu.Unlock()
	known := h.subjects[subject]
	known.csrs = slices.Clone(known.csrs)
	return known
}

func stamp(first *time.Time, happened bool) {
	if happened && first.IsZero() {
		*first = time.Now()
	}
}

func (h *history) onNode(node *corev1.Node, deleted bool) {
	h.update(path.Base(node.Spec.ProviderID), func(known *nodeHistory) {
		known.object, known.last = node, node
		if deleted {
			known.object = nil
		}
		stamp(&known.registered, true)
		wasReady := len(known.ready) > 0 && known.ready[len(known.ready)-1].ready
		if ready := IsReady(known.object); ready != wasReady {
			known.ready = append(known.ready, readiness{time.Now(), ready})
		}
	})
}

// IsReady reports whether a Node exists and is Ready.
func IsReady(node *corev1.Node) bool {
	return node != nil && readyCondition(node).Status == corev1.ConditionTrue
}

func readyCondition(node *corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

func (h *history) onPod(pod *corev1.Pod, deleted bool) {
	h.update(pod.Labels[probe.InstanceLabel], func(known *nodeHistory) {
		known.pod = pod
		if deleted {
			known.pod = nil
		}
		stamp(&known.podRunning, pod.Status.Phase == corev1.PodRunning)
	})
}

func (h *history) onCSR(object *certv1.CertificateSigningRequest, _ bool) {
	// The session is named for the instance, whoever aws-auth says that is.
	subject := object.Spec.Username
	if session := object.Spec.Extra["sessionName"]; len(session) == 1 {
		subject = session[0]
	}
	h.update(subject, func(known *nodeHistory) {
		index := slices.IndexFunc(known.csrs, func(csr evidence.CSR) bool { return csr.Name == object.Name })
		if index < 0 {
			index = len(known.csrs)
			known.csrs = append(known.csrs, evidence.CSR{
				Name: object.Name, Requester: object.Spec.Username, Subject: commonName(object.Spec.Request),
				State: evidence.Pending, Created: time.Now(),
			})
		}
		csr := &known.csrs[index]
		for _, condition := range object.Status.Conditions {
			csr.State = evidence.CSRState(condition.Type)
		}
		if len(object.Status.Certificate) > 0 {
			csr.State = evidence.Issued
		}
		stamp(&csr.Decided, csr.State != evidence.Pending)
		stamp(&csr.Signed, csr.State == evidence.Issued)
	})
}

func commonName(request []byte) string {
	if block, _ := pem.Decode(request); block != nil {
		if parsed, err := x509.ParseCertificateRequest(block.Bytes); err == nil {
			return parsed.Subject.CommonName
		}
	}
	return ""
}

// CSRs returns the CSRs of an instance, or of any other user by name, oldest first.
func (c *Cluster) CSRs(subject string) []evidence.CSR {
	csrs := c.history.of(subject).csrs
	for i, csr := range csrs {
		moment := c.timeline.Moment
		csrs[i].Created, csrs[i].Decided, csrs[i].Signed = moment(csr.Created), moment(csr.Decided), moment(csr.Signed)
	}
	return csrs
}

func (c *Cluster) kubernetesOf(instance string) *evidence.Kubernetes {
	known := c.history.of(instance)
	k := &evidence.Kubernetes{
		Registered: c.timeline.Moment(known.registered), CSRs: c.CSRs(instance),
		PodRuns: known.pod != nil && known.pod.Status.Phase == corev1.PodRunning, PodRan: c.timeline.Moment(known.podRunning),
	}
	if known.last != nil {
		condition := readyCondition(known.last)
		k.Name, k.Deleted = known.last.Name, known.object == nil
		k.Ready, k.ReadyMessage = string(condition.Status), condition.Message
	}
	if len(known.ready) > 0 {
		k.FirstReady = c.timeline.Moment(known.ready[0].at)
	}
	return k
}

// Approve does what `kubectl certificate approve` does.
func (c *Cluster) Approve(ctx context.Context, name string) error {
	csrs := c.API.Kube.CertificatesV1().CertificateSigningRequests()
	csr, err := csrs.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	approval := certv1.CertificateSigningRequestCondition{Type: certv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "EksdrillApprove"}
	csr.Status.Conditions = append(csr.Status.Conditions, approval)
	_, err = csrs.UpdateApproval(ctx, name, csr, metav1.UpdateOptions{})
	return err
}
