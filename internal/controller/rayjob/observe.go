package rayjob

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/rayjob/plan"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/restore"
)

// observe reads from the caches. An absence that would end an attempt, or let the next one begin,
// is confirmed with the API server.
func (c *controller) observe(ctx context.Context, job *rayv1.RayJob) (snapshot plan.Snapshot, err error) {
	key := client.ObjectKeyFromObject(job)
	snapshot.ClusterSuffix, snapshot.IDSuffix = kube.RandomSuffix(), kube.RandomSuffix()
	snapshot.PollRequest = c.lastPollRequest(key)
	if scheduler := c.settings.Scheduler; scheduler != nil {
		if snapshot.GangObjects, err = kube.GetEach(ctx, c.kube.Cache, scheduler.Objects(job)); err != nil {
			return snapshot, err
		}
	}
	if job.Status.RayClusterName == "" {
		return snapshot, nil
	}
	if snapshot.LimitRanges, err = c.kube.LimitRanges(ctx, job.Namespace); err != nil {
		return snapshot, err
	}
	if err := c.observeCluster(ctx, job, &snapshot); err != nil {
		return snapshot, err
	}
	if err := c.observeSubmitter(ctx, job, &snapshot); err != nil {
		return snapshot, err
	}
	if snapshot.Cluster == nil {
		return snapshot, nil
	}
	if err := c.observeRivals(ctx, job, &snapshot); err != nil {
		return snapshot, err
	}
	snapshot.Ray = c.ray.Job(key, snapshot.Cluster.UID, job.Status.JobID)
	if job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning && !job.Spec.SelectsCluster() {
		snapshot.Service, err = kube.Find[corev1.Service](ctx, c.kube, job.Namespace, rayspec.StableHeadServiceName(job.Name))
	}
	return snapshot, err
}

func (c *controller) lastPollRequest(key client.ObjectKey) plan.PollRequest {
	stored, _ := c.pollRequests.Load(key)
	request, _ := stored.(plan.PollRequest)
	return request
}

func (c *controller) observeCluster(ctx context.Context, job *rayv1.RayJob, snapshot *plan.Snapshot) (err error) {
	name, state := job.Status.RayClusterName, job.Status.JobDeploymentStatus
	running := state == rayv1.JobDeploymentStatusRunning
	leaving := state == rayv1.JobDeploymentStatusRetrying || state == rayv1.JobDeploymentStatusSuspending

	snapshot.Pods = byName(c.pods.Of(job.Namespace, name))
	noneLeft := leaving && !slices.ContainsFunc(snapshot.Pods, func(pod *corev1.Pod) bool { return !raypod.Finished(pod) })
	snapshot.Cluster, err = kube.Get[rayv1.RayCluster](ctx, c.kube.Cache, job.Namespace, name)
	if err == nil && snapshot.Cluster == nil && (running || noneLeft || job.Status.Head != nil && !leaving) {
		snapshot.Cluster, err = kube.Get[rayv1.RayCluster](ctx, c.kube.Live, job.Namespace, name)
	}
	if unreadable, ok := errors.AsType[*kube.UnreadableError](err); ok {
		snapshot.Cluster, _ = unreadable.Object.(*rayv1.RayCluster)
		snapshot.Unreadable, err = unreadable.Error(), nil
	}
	if err != nil {
		return err
	}

	isOwnHead := func(pod *corev1.Pod) bool {
		pinned := job.Status.Head
		if pinned != nil {
			return pod.UID == pinned.PodUID && raypod.RayRestarts(pod) == pinned.RestartCount
		}
		return raypod.IsHead(pod) && snapshot.Cluster != nil && metav1.IsControlledBy(pod, snapshot.Cluster)
	}
	switch {
	case noneLeft && snapshot.Cluster == nil:
		snapshot.Pods, err = listPods(ctx, c.kube.Live, job.Namespace,
			client.MatchingLabels{rayv1.LabelCluster: name}, client.HasLabels{rayv1.LabelNodeType})
	case running && !slices.ContainsFunc(snapshot.Pods, isOwnHead):
		var heads []*corev1.Pod
		heads, err = listPods(ctx, c.kube.Live, job.Namespace,
			client.MatchingLabels{rayv1.LabelCluster: name, rayv1.LabelNodeType: rayv1.NodeTypeHead})
		snapshot.Pods = append(slices.DeleteFunc(snapshot.Pods, raypod.IsHead), heads...)
	}
	return err
}

func (c *controller) observeSubmitter(ctx context.Context, job *rayv1.RayJob, snapshot *plan.Snapshot) (err error) {
	snapshot.Submitter, err = kube.Get[batchv1.Job](ctx, c.kube.Cache, job.Namespace, job.Name)
	// The cache hides a Job that is someone else's.
	mayCreate := job.Spec.Mode() == rayv1.K8sJobMode && len(snapshot.Pods) > 0 && !job.Status.JobDeploymentStatus.Finished()
	if err == nil && snapshot.Submitter == nil && mayCreate {
		snapshot.Submitter, err = kube.Get[batchv1.Job](ctx, c.kube.Live, job.Namespace, job.Name)
	}
	if err != nil {
		return err
	}
	snapshot.SubmitterPods, err = listPods(ctx, c.submitters, job.Namespace, client.MatchingFields{podsByJob: job.Name})
	submitter := snapshot.Submitter
	unsubmitted := job.Status.JobStatus == "" && !job.Status.JobDeploymentStatus.Finished()
	if unsubmitted && submitter != nil && metav1.IsControlledBy(submitter, job) && plan.LacksPod(submitter, snapshot.SubmitterPods) {
		snapshot.PodRefusal = c.readPodRefusal(ctx, submitter, snapshot.SubmitterPods)
	}
	return err
}

// readPodRefusal reads what only a Job's events say. It improves a message, so its failure fails no pass.
func (c *controller) readPodRefusal(ctx context.Context, submitter *batchv1.Job, pods []*corev1.Pod) string {
	var events corev1.EventList
	err := c.kube.Live.List(ctx, &events, client.InNamespace(submitter.Namespace),
		client.MatchingFields{"involvedObject.uid": string(submitter.UID), "reason": "FailedCreate"})
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot read a Job's events", "job", submitter.Name)
	}
	return c.kube.NameLimitRange(ctx, submitter.Namespace, lastRefusal(events.Items, pods))
}

func (c *controller) observeRivals(ctx context.Context, job *rayv1.RayJob, snapshot *plan.Snapshot) error {
	claim, status := plan.IDOnCluster(job), &job.Status
	if job.Spec.JobID == "" || !job.Spec.SelectsCluster() || status.JobStatus != "" || status.JobDeploymentStatus.Finished() {
		return nil
	}
	var jobs rayv1.RayJobList
	if err := c.kube.Cache.List(ctx, &jobs, client.InNamespace(job.Namespace), client.MatchingFields{jobsByClaim: claim}, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list RayJobs: %w", err)
	}
	for i := range jobs.Items {
		if rival := &jobs.Items[i]; rival.Name != job.Name {
			snapshot.Rivals = append(snapshot.Rivals, rival)
		}
	}
	return nil
}

// observeLeftovers adds what a restore may have left, which the status need not name.
func (c *controller) observeLeftovers(ctx context.Context, job *rayv1.RayJob, snapshot *plan.Snapshot) (err error) {
	saved, restored := plan.Identity(job)
	if saved.Name != "" && saved.UID != job.UID {
		live, err := kube.Get[rayv1.RayJob](ctx, c.kube.Live, job.Namespace, job.Name) // The cache drops managedFields.
		if err != nil {
			return err
		}
		snapshot.Replaced = live != nil && live.UID == job.UID && madeByReplace(live)
	}
	var clusters rayv1.RayClusterList
	if err := c.kube.Cache.List(ctx, &clusters, client.InNamespace(job.Namespace),
		client.MatchingFields{clustersByJob: job.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list RayClusters: %w", err)
	}
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		snapshot.Clusters = append(snapshot.Clusters, cluster)
		if restore.HasOrphanedPods(cluster, c.pods.Of(job.Namespace, cluster.Name)) {
			snapshot.Adopting = append(snapshot.Adopting, cluster.UID)
		}
	}
	if job.Status.RayClusterName == "" {
		if err := c.observeSubmitter(ctx, job, snapshot); err != nil {
			return err
		}
	}
	if snapshot.Service != nil || job.Spec.SelectsCluster() {
		return nil
	}
	name := rayspec.StableHeadServiceName(job.Name)
	// The cache hides a Service that KubeRay made.
	if restored || saved.Name == "" && job.Status.RayClusterName != "" {
		snapshot.Service, err = kube.Find[corev1.Service](ctx, c.kube, job.Namespace, name)
	} else {
		snapshot.Service, err = kube.Get[corev1.Service](ctx, c.kube.Cache, job.Namespace, name)
	}
	return err
}

func listPods(ctx context.Context, reader client.Reader, namespace string, options ...client.ListOption) ([]*corev1.Pod, error) {
	var list corev1.PodList
	if err := reader.List(ctx, &list, append(options, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)...); err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	pods := make([]*corev1.Pod, len(list.Items))
	for i := range list.Items {
		pods[i] = &list.Items[i]
	}
	return byName(pods), nil
}

// byName sorts pods. A message that names the first pod in trouble must name the same one on every pass.
func byName(pods []*corev1.Pod) []*corev1.Pod {
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return pods
}

// madeByReplace reports whether `kubectl replace --force` created an object. A restore may bring back
// the managers of the original, but with their old times.
func madeByReplace(object metav1.Object) bool {
	const admissionTime = 5 * time.Second // A manager's time is taken before the webhooks are called.
	earliest := object.GetCreationTimestamp().Add(-admissionTime)
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == "kubectl-replace" && entry.Time != nil && entry.Time.After(earliest)
	})
}

// refusalPreamble ends with the pod's name, which differs on each try.
var refusalPreamble = regexp.MustCompile(`^.*?Error creating: (?:\w+ "[^"]*" is (?:forbidden|invalid): )?`)

// lastRefusal returns the reason in the latest of a Job's FailedCreate events, unless a pod came after it.
func lastRefusal(events []corev1.Event, pods []*corev1.Pod) string {
	if len(events) == 0 {
		return ""
	}
	last := slices.MaxFunc(events, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return last.LastTimestamp.Before(&pod.CreationTimestamp) }) {
		return ""
	}
	return refusalPreamble.ReplaceAllString(last.Message, "")
}
