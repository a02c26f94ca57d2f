package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/eksdrill/eksdrill/harness/internal/probe"
)

const (
	probeTimeout = 30 * time.Second
	// An exec starts several processes, so while logs give the same answer it is
	// tried only this often: once in each span that makes a recovery or a symptom.
	execEvery = 25 * time.Second
)

// A Probe is how a node fared; nil is a pass.
type Probe struct{ Logs, Exec, Ready *probe.Failure }

// Failure is the first failure, if any.
func (p Probe) Failure() *probe.Failure { return cmp.Or(p.Logs, p.Exec, p.Ready) }

type probeState struct {
	made bool
	last Probe
	// execAt is when the last exec was made.
	execAt    time.Duration
	firstPass time.Time
	// at is when the last probe was made, and interrupted how long probes have failed since firstPass.
	at, interrupted time.Duration
}

// Prober tries the node directly.
func (n *Node) Prober() probe.Prober {
	c := n.cluster
	return probe.Prober{Cluster: c.API, Owner: c.Owner, Image: c.ProbeImage, Instance: n.ID}
}

// Probe does what a user does: logs and exec on a pod on the node, which must be
// Ready. A try that the API server never got is made again, once that answers.
func (n *Node) Probe(ctx context.Context) (Probe, error) {
	api := n.cluster.API
	began, breaks, failed := time.Now(), api.Link.Breaks(), n.probe.last.Failure() != nil
	result, timedOut, err := n.tryProbe(ctx)
	if broke := api.Link.Breaks() > breaks; broke || timedOut {
		if err := api.AwaitReady(ctx); err != nil {
			return Probe{}, err
		}
		if broke {
			n.probe.last = Probe{Exec: probe.NotYet("the link broke")}
			result, _, err = n.tryProbe(ctx)
		}
	}
	if err != nil {
		return Probe{}, err
	}
	now := n.cluster.Now()
	if failed && !n.probe.firstPass.IsZero() {
		n.probe.interrupted += now - n.probe.at
	}
	n.probe.made, n.probe.last, n.probe.at = true, result, now
	if result.Failure() == nil && n.probe.firstPass.IsZero() {
		n.probe.firstPass = began
	}
	n.cluster.NoteProbe(n.ID, result.Failure())
	return result, nil
}

func (n *Node) tryProbe(ctx context.Context) (result Probe, timedOut bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if obstacle, err := n.placePod(ctx); obstacle != nil || err != nil {
		return Probe{Logs: obstacle, Exec: obstacle}, false, err
	}
	last, now := n.probe.last.Exec, n.cluster.Now()
	result = Probe{Logs: n.Prober().Logs(ctx), Exec: last}
	changed := (result.Logs == nil) != (last == nil)
	if changed || last != nil && last.NotYet || !n.probe.made || now-n.probe.execAt >= execEvery {
		result.Exec, n.probe.execAt = n.Prober().Exec(ctx), now
	}
	if object := n.Object(); !IsReady(object) {
		result.Ready = probe.NotYet("the Node is not Ready")
	}
	return result, ctx.Err() != nil, nil
}

// placePod sees to it that a registered node has its probe pod, and returns what
// still stands in the way of a probe.
func (n *Node) placePod(ctx context.Context) (*probe.Failure, error) {
	known := n.history()
	switch {
	case n.terminated():
		return probe.NotYet("the instance was terminated"), nil
	case known.object == nil:
		return probe.NotYet("there is no Node"), nil
	case known.pod != nil && known.pod.Status.Phase == corev1.PodRunning:
		return nil, nil
	case known.pod != nil:
		return probe.NotYet("pod %s is %s %s", known.pod.Name, known.pod.Status.Phase, known.pod.Status.Message), nil
	}
	if err := n.ensureTaint(ctx, known.object); err != nil {
		return nil, err
	}
	return probe.NotYet("pod %s is new", n.Prober().PodName()), n.Prober().PlacePod(ctx, known.object.Name)
}

// ensureTaint is for nodes with the user's own user data. A new Node has the
// not-ready taint for longer than it takes to get here.
func (n *Node) ensureTaint(ctx context.Context, object *corev1.Node) error {
	isOurs := func(t corev1.Taint) bool { return t.Key == Taint }
	if slices.ContainsFunc(object.Spec.Taints, isOurs) {
		return nil
	}
	nodes := n.cluster.API.Kube.CoreV1().Nodes()
	return retry.RetryOnConflict(wait.Backoff{Steps: 20, Duration: 10 * time.Millisecond, Jitter: 4}, func() error {
		latest, err := nodes.Get(ctx, object.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		ours := corev1.Taint{Key: Taint, Value: "true", Effect: corev1.TaintEffectNoSchedule}
		latest.Spec.Taints = append(slices.DeleteFunc(latest.Spec.Taints, isOurs), ours)
		_, err = nodes.Update(ctx, latest, metav1.UpdateOptions{})
		return err
	})
}
