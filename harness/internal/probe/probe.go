// Package probe does what a user does to see whether a node works: logs and exec
// on a pod there, its DaemonSets, and a Job.
package probe

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/reports"
)

// InstanceLabel ties a probe's pod to its instance.
const InstanceLabel = "eksdrill/instance"

// A Prober tries one instance, through the API server.
type Prober struct {
	Cluster *eks.Cluster
	Owner   eks.Owner
	// Image is that of the pod, which needs tail and echo.
	Image    string
	Instance string
}

// A Failure is a probe's result, and never the harness's own error.
type Failure struct {
	evidence.Quote
	// NotYet is set if the probe could not be made at all.
	NotYet bool
}

func (f *Failure) Error() string { return f.Text }

// Told is a failure in the harness's words.
func Told(format string, args ...any) *Failure {
	return &Failure{Quote: evidence.Told(format, args...)}
}

// NotYet is a probe that could not be made.
func NotYet(format string, args ...any) *Failure {
	return &Failure{Quote: evidence.Told(format, args...), NotYet: true}
}

func answered(err error) *Failure {
	return &Failure{Quote: evidence.Quote{Text: err.Error(), Origin: reports.FromUpstream}}
}

// PodName is the name of the instance's pod.
func (p Prober) PodName() string { return "eksdrill-" + p.Instance }

// PlacePod creates the pod on a node, if it is not there.
func (p Prober) PlacePod(ctx context.Context, nodeName string) error {
	labels := p.Owner.Tags()
	labels[InstanceLabel] = p.Instance
	_, err := p.Cluster.Kube.CoreV1().Pods(eks.Namespace).Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: p.PodName(), Labels: labels},
		Spec: corev1.PodSpec{
			NodeName: nodeName, HostNetwork: true, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(0)),
			Containers: []corev1.Container{{Name: "probe", Image: p.Image, Command: []string{"tail", "-f", "/etc/hosts"}}},
		},
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating the probe pod: %w", err)
	}
	return nil
}

// Logs is `kubectl logs`. It returns nil for a pass.
func (p Prober) Logs(ctx context.Context) *Failure {
	result := p.Cluster.Kube.CoreV1().Pods(eks.Namespace).GetLogs(p.PodName(), &corev1.PodLogOptions{}).MaxRetries(0).Do(ctx)
	if err := result.Error(); err != nil {
		return answered(err)
	}
	if output, _ := result.Raw(); !strings.Contains(string(output), "localhost") {
		return Told("the log of pod %s, which prints /etc/hosts, is %.60q", p.PodName(), output)
	}
	return nil
}

// Exec is `kubectl exec`. It returns nil for a pass.
func (p Prober) Exec(ctx context.Context) *Failure {
	options := &corev1.PodExecOptions{Command: []string{"echo", p.Instance}, Stdout: true}
	request := p.Cluster.Kube.CoreV1().RESTClient().Post().
		Namespace(eks.Namespace).Resource("pods").Name(p.PodName()).SubResource("exec").
		VersionedParams(options, scheme.ParameterCodec)
	executor, err := remotecommand.NewSPDYExecutor(p.Cluster.REST, http.MethodPost, request.URL())
	var output strings.Builder
	if err == nil {
		err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &output})
	}
	if err != nil {
		return answered(err)
	}
	if strings.TrimSpace(output.String()) != p.Instance {
		return Told("exec of `echo %s` printed %q", p.Instance, output.String())
	}
	return nil
}
