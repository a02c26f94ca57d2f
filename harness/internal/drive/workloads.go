package drive

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/textfile"
)

// DaemonSets returns which of the node's DaemonSet pods is not Ready, if any.
func (n *Node) DaemonSets(ctx context.Context) (unready, err error) {
	pods, err := n.cluster.Kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.history().last.Name})
	if err != nil {
		return nil, err
	}
	for _, pod := range pods.Items {
		ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
		if owner := metav1.GetControllerOf(&pod); owner != nil && owner.Kind == "DaemonSet" && !ready {
			return fmt.Errorf("pod %s/%s of DaemonSet %s is not Ready: %s", pod.Namespace, pod.Name, owner.Name, podState(pod)), nil
		}
	}
	return nil, nil
}

func podState(pod corev1.Pod) string {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			return waiting.Reason + " " + waiting.Message
		}
		if ended := container.State.Terminated; ended != nil && ended.ExitCode != 0 {
			return fmt.Sprintf("%s exited with %d", container.Name, ended.ExitCode)
		}
	}
	return string(pod.Status.Phase)
}

// ParseJob reads the file of --check.
func ParseJob(content []byte) (*batchv1.Job, error) {
	var job batchv1.Job
	if err := yaml.UnmarshalStrict(textfile.Decode(content), &job); err != nil {
		return nil, fmt.Errorf("it must hold one Job: %w", err)
	}
	if !strings.EqualFold(job.Kind, "Job") || len(job.Spec.Template.Spec.Containers) == 0 {
		return nil, fmt.Errorf("it must hold one Job with a container, and has kind %q and %d containers", job.Kind, len(job.Spec.Template.Spec.Containers))
	}
	job.TypeMeta = metav1.TypeMeta{}
	return &job, nil
}

// RunJob runs the user's Job on the node, and returns how it failed, if it did.
func (n *Node) RunJob(ctx context.Context, job *batchv1.Job, timeout time.Duration) (failure, err error) {
	c := n.cluster
	job.GenerateName, job.Name = cmp.Or(job.Name, "eksdrill-check")+"-", ""
	job.Labels = c.Owner.Tags()
	template := &job.Spec.Template
	if template.Labels == nil {
		template.Labels = map[string]string{}
	}
	maps.Copy(template.Labels, c.Owner.Tags())
	template.Spec.NodeName = n.history().last.Name
	template.Spec.Tolerations = append(template.Spec.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists})
	jobs := c.Kube.BatchV1().Jobs(cmp.Or(job.Namespace, eks.Namespace))
	if job, err = jobs.Create(ctx, job, metav1.CreateOptions{}); err != nil {
		return nil, fmt.Errorf("creating the Job of --check: %w", err)
	}
	has := func(wanted batchv1.JobConditionType) bool {
		return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == wanted && c.Status == corev1.ConditionTrue })
	}
	_, err = c.Until(ctx, timeout, func() (_ bool, err error) {
		job, err = jobs.Get(ctx, job.Name, metav1.GetOptions{})
		return err == nil && (has(batchv1.JobComplete) || has(batchv1.JobFailed)), err
	})
	if err != nil || has(batchv1.JobComplete) {
		return nil, err
	}
	pods := c.Kube.CoreV1().Pods(job.Namespace)
	found, err := pods.List(ctx, metav1.ListOptions{LabelSelector: batchv1.JobNameLabel + "=" + job.Name})
	if err != nil || len(found.Items) == 0 {
		return fmt.Errorf("the Job %s did not complete, and has no pod", job.Name), err
	}
	pod := found.Items[0]
	log, _ := pods.GetLogs(pod.Name, &corev1.PodLogOptions{Container: pod.Spec.Containers[0].Name, TailLines: new(int64(5))}).Do(ctx).Raw() // it may never have started
	return fmt.Errorf("the Job %s did not complete: %s\n%.600s", job.Name, podState(pod), log), nil
}
