package ops

import (
	"context"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/view"
)

// RayPods selects the pods that are Ray's nodes: those of one cluster, or with "" of all.
func RayPods(cluster string) client.MatchingLabels {
	selector := client.MatchingLabels{rayv1.LabelIsRayNode: "yes"}
	if cluster != "" {
		selector[rayv1.LabelCluster] = cluster
	}
	return selector
}

// Pods returns a cluster's own Ray pods: the head, and then the workers by name.
func (c *Client) Pods(ctx context.Context, cluster *rayv1.RayCluster) ([]*corev1.Pod, error) {
	pods, err := c.listPods(ctx, cluster.Namespace, RayPods(cluster.Name))
	return view.PodsOf(cluster, pods), err
}

func (c *Client) listPods(ctx context.Context, namespace string, labels client.MatchingLabels) ([]*corev1.Pod, error) {
	return ListAs[*corev1.Pod](ctx, c, &corev1.PodList{}, client.InNamespace(namespace), labels)
}

// Submitters returns the pods of a job's submitter, which only a job in K8sJobMode has. Any batch Job
// of the same name labels its pods alike, so they must also carry one of the job's IDs.
func (c *Client) Submitters(ctx context.Context, job *rayv1.RayJob) ([]*corev1.Pod, error) {
	if job.Spec.Mode() != rayv1.K8sJobMode {
		return nil, nil
	}
	pods, err := c.listPods(ctx, job.Namespace, client.MatchingLabels{batchv1.JobNameLabel: job.Name})
	ids := []string{job.Status.JobID}
	for _, attempt := range job.Status.Attempts {
		ids = append(ids, attempt.JobID)
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		id := rayspec.FindEnv(raypod.MainContainer(pod).Env, ray.EnvSubmissionID)
		return id == nil || !slices.Contains(ids, strings.ReplaceAll(id.Value, "$$", "$")) // As the kubelet reads it.
	}), err
}

// PodState returns a pod's state in a word, and what is wrong in the scheduler's or kubelet's words.
func PodState(pod *corev1.Pod) (state, message string) {
	switch cause, blocked := raypod.PodBlocker(pod); {
	case pod.DeletionTimestamp != nil:
		return "Terminating", ""
	case blocked:
		return cause.Reason, cause.Message
	case raypod.Ready(pod):
		return "Ready", ""
	case pod.Spec.NodeName == "":
		return "Pending", ""
	default:
		return "Starting", ""
	}
}
