package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/textfile"
)

// DaemonSets returns which of a node's DaemonSet pods is not Ready, if any.
func (p Prober) DaemonSets(ctx context.Context, nodeName string) (*Failure, error) {
	pods, err := p.Cluster.Kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + nodeName})
	if err != nil {
		return nil, err
	}
	for _, pod := range pods.Items {
		ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
		if owner := metav1.GetControllerOf(&pod); owner != nil && owner.Kind == "DaemonSet" && !ready {
			return Told("pod %s/%s of DaemonSet %s is not Ready: %s", pod.Namespace, pod.Name, owner.Name, podState(pod)), nil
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

// ParseJobs reads the file of --check, each document of which must be a Job.
func ParseJobs(content []byte) ([]*batchv1.Job, error) {
	documents, err := textfile.Documents(textfile.Decode(content))
	if err == nil && len(documents) == 0 {
		err = errors.New("it holds no Job")
	}
	var jobs []*batchv1.Job
	for i, document := range documents {
		var job batchv1.Job
		if err := yaml.UnmarshalStrict(document, &job); err != nil {
			return nil, fmt.Errorf("document %d is not a Job: %w", i+1, err)
		}
		if containers := len(job.Spec.Template.Spec.Containers); !strings.EqualFold(job.Kind, "Job") || containers == 0 {
			return nil, fmt.Errorf("document %d must be a Job with a container, and has kind %q and %d containers", i+1, job.Kind, containers)
		}
		job.TypeMeta = metav1.TypeMeta{}
		jobs = append(jobs, &job)
	}
	return jobs, err
}

// StartJob creates the user's Job, bound to a node.
func (p Prober) StartJob(ctx context.Context, job *batchv1.Job, nodeName string) (*batchv1.Job, error) {
	job.GenerateName, job.Name = cmp.Or(job.Name, "eksdrill-check")+"-", ""
	job.Labels = p.Owner.Tags()
	template := &job.Spec.Template
	if template.Labels == nil {
		template.Labels = map[string]string{}
	}
	maps.Copy(template.Labels, p.Owner.Tags())
	template.Spec.NodeName = nodeName
	template.Spec.Tolerations = append(template.Spec.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists})
	created, err := p.Cluster.Kube.BatchV1().Jobs(cmp.Or(job.Namespace, eks.Namespace)).Create(ctx, job, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("creating the Job of --check: %w", err)
	}
	return created, nil
}

// JobState reports whether a Job has ended, and whether it has completed.
func (p Prober) JobState(ctx context.Context, job *batchv1.Job) (ended, completed bool, err error) {
	job, err = p.Cluster.Kube.BatchV1().Jobs(job.Namespace).Get(ctx, job.Name, metav1.GetOptions{})
	if err != nil {
		return false, false, err
	}
	has := func(wanted batchv1.JobConditionType) bool {
		return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Type == wanted && c.Status == corev1.ConditionTrue
		})
	}
	return has(batchv1.JobComplete) || has(batchv1.JobFailed), has(batchv1.JobComplete), nil
}

// WhyJobFailed tells of a Job that has not completed, and returns the end of what it printed.
func (p Prober) WhyJobFailed(ctx context.Context, job *batchv1.Job) (_ *Failure, output string, err error) {
	pods := p.Cluster.Kube.CoreV1().Pods(job.Namespace)
	found, err := pods.List(ctx, metav1.ListOptions{LabelSelector: batchv1.JobNameLabel + "=" + job.Name})
	if err != nil || len(found.Items) == 0 {
		return Told("the Job %s did not complete, and has no pod", job.Name), "", err
	}
	pod := found.Items[0]
	options := &corev1.PodLogOptions{Container: pod.Spec.Containers[0].Name, TailLines: new(int64(5)), LimitBytes: new(int64(600))}
	log, _ := pods.GetLogs(pod.Name, options).Do(ctx).Raw() // it may never have started
	return Told("the Job %s did not complete: %s", job.Name, podState(pod)), string(log), nil
}
