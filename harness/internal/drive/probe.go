package drive

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/retry"

	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/reports"
)

const (
	probeTimeout = 30 * time.Second
	// An exec starts several processes, so while logs give the same answer it is
	// tried only this often: once in each span that makes a recovery or a symptom.
	execEvery = 25 * time.Second
)

// A Probe is how `kubectl logs` and `kubectl exec` fared; nil is a pass.
type Probe struct{ Logs, Exec error }

// Err is the first failure, if any.
func (p Probe) Err() error {
	if p.Logs != nil {
		return p.Logs
	}
	return p.Exec
}

type probeState struct {
	last      Probe
	execAt    time.Duration
	firstPass time.Time
	state     reports.State
}

// notYet is a probe that could not be made.
type notYet struct{ error }

// Probe does what a user does: logs and exec on a pod on the node, through the API server.
func (n *Node) Probe(ctx context.Context) (Probe, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	began, state := time.Now(), &n.probe
	obstacle, err := n.PlacePod(ctx)
	if err != nil {
		return Probe{}, err
	}
	result := Probe{obstacle, obstacle}
	if obstacle == nil {
		result = Probe{n.logs(ctx), state.last.Exec}
		_, skipped := errors.AsType[notYet](state.last.Exec)
		changed := (result.Logs == nil) != (state.last.Exec == nil)
		if now := n.cluster.Now(); changed || skipped || state.execAt == 0 || now-state.execAt >= execEvery {
			result.Exec, state.execAt = n.exec(ctx), now
		}
	}
	state.last = result
	if result.Err() == nil && state.firstPass.IsZero() {
		state.firstPass = began
	}
	n.cluster.noteProbe(&state.state, began, n.ID, result.Err())
	return result, nil
}

func (c *Cluster) noteProbe(last *reports.State, at time.Time, instance string, failure error) {
	state, text := reports.Up, "passes"
	if failure != nil {
		state, text = reports.Down, failure.Error()
	}
	if _, waiting := errors.AsType[notYet](failure); waiting {
		state = reports.Waiting
	}
	if state != *last {
		*last = state
		c.note(event{at, instance, reports.LaneProbe, state, text})
	}
}

func (n *Node) podName() string { return "eksdrill-" + n.ID }

// PlacePod sees to it that a registered node has its probe pod, and returns what
// still stands in the way of a probe.
func (n *Node) PlacePod(ctx context.Context) (obstacle, err error) {
	known := n.history()
	switch {
	case n.terminated():
		return notYet{errors.New("the instance was terminated")}, nil
	case known.object == nil:
		return notYet{errors.New("there is no Node")}, nil
	case known.pod != nil && known.pod.Status.Phase == corev1.PodRunning:
		return nil, nil
	case known.pod != nil:
		return notYet{fmt.Errorf("pod %s is %s %s", known.pod.Name, known.pod.Status.Phase, known.pod.Status.Message)}, nil
	}
	if err := n.ensureTaint(ctx, known.object); err != nil {
		return nil, err
	}
	labels := n.cluster.Owner.Tags()
	labels[instanceLabel] = n.ID
	_, err = n.cluster.Kube.CoreV1().Pods(eks.Namespace).Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: n.podName(), Labels: labels},
		Spec: corev1.PodSpec{
			NodeName: known.object.Name, HostNetwork: true, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(0)),
			Containers: []corev1.Container{{Name: "probe", Image: n.cluster.Settings.ProbeImage, Command: []string{"tail", "-f", "/etc/hosts"}}},
		},
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, fmt.Errorf("creating the probe pod: %w", err)
	}
	return notYet{errors.New("pod " + n.podName() + " is new")}, nil
}

// ensureTaint is for nodes with the user's own user data. A new Node has the
// not-ready taint for longer than it takes to get here.
func (n *Node) ensureTaint(ctx context.Context, object *corev1.Node) error {
	if slices.ContainsFunc(object.Spec.Taints, func(t corev1.Taint) bool { return t.Key == Taint }) {
		return nil
	}
	return retry.RetryOnConflict(wait.Backoff{Steps: 20, Duration: 10 * time.Millisecond, Jitter: 4}, func() error {
		nodes := n.cluster.Kube.CoreV1().Nodes()
		latest, err := nodes.Get(ctx, object.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		others := slices.DeleteFunc(latest.Spec.Taints, func(t corev1.Taint) bool { return t.Key == Taint })
		latest.Spec.Taints = append(others, corev1.Taint{Key: Taint, Value: "true", Effect: corev1.TaintEffectNoSchedule}) //nolint:gocritic // others is the same list
		_, err = nodes.Update(ctx, latest, metav1.UpdateOptions{})
		return err
	})
}

func (n *Node) logs(ctx context.Context) error {
	result := n.cluster.Kube.CoreV1().Pods(eks.Namespace).GetLogs(n.podName(), &corev1.PodLogOptions{}).Do(ctx)
	if output, err := result.Raw(); err == nil && !strings.Contains(string(output), "localhost") {
		return fmt.Errorf("the log of pod %s, which prints /etc/hosts, is %.60q", n.podName(), output)
	}
	return result.Error()
}

func (n *Node) exec(ctx context.Context) error {
	request := n.cluster.Kube.CoreV1().RESTClient().Post().Namespace(eks.Namespace).Resource("pods").Name(n.podName()).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Command: []string{"echo", n.ID}, Stdout: true}, scheme.ParameterCodec)
	executor, err := remotecommand.NewSPDYExecutor(n.cluster.REST, http.MethodPost, request.URL())
	if err != nil {
		return err
	}
	var output strings.Builder
	if err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &output}); err != nil {
		return err
	}
	if strings.TrimSpace(output.String()) != n.ID {
		return fmt.Errorf("exec of `echo %s` printed %q", n.ID, output.String())
	}
	return nil
}
