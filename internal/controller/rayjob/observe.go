package rayjob

import (
	"context"
	"errors"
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
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/rayjob/plan"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/restore"
)

// observe reads all that the planner needs beside the RayJob, from the caches. An absence that would
// end an attempt, or let the next one begin, is confirmed with the API server.
func (c *controller) observe(ctx context.Context, job *rayv1.RayJob) (plan.Snapshot, error) {
	snapshot := plan.Snapshot{
		PollRequest:   c.lastPollRequest(client.ObjectKeyFromObject(job)),
		ClusterSuffix: kube.RandomSuffix(),
		IDSuffix:      kube.RandomSuffix(),
	}
	// Each may use what those before it have read.
	for _, read := range []func(context.Context, *rayv1.RayJob, *plan.Snapshot) error{
		c.readGang, c.readCluster, c.readSubmitter, c.readJobsWithSameID,
		c.readReplacement, c.readAllClusters, c.readService, c.readPool, c.readSweep, c.readEndedHead,
	} {
		if err := read(ctx, job, &snapshot); err != nil {
			return snapshot, err
		}
	}
	if snapshot.Cluster != nil {
		snapshot.Ray = c.ray.Job(client.ObjectKeyFromObject(job), snapshot.Cluster.UID, job.Status.JobID)
	}
	return snapshot, nil
}

func (c *controller) lastPollRequest(key client.ObjectKey) plan.PollRequest {
	stored, _ := c.pollRequests.Load(key)
	request, _ := stored.(plan.PollRequest)
	return request
}

func (c *controller) readGang(ctx context.Context, job *rayv1.RayJob, snapshot *plan.Snapshot) (err error) {
	if scheduler := c.settings.Scheduler; scheduler != nil {
		snapshot.GangObjects, err = kube.GetEach(ctx, c.kube.Cache, scheduler.Objects(job))
	}
	return err
}

// readCluster reads the cluster that the status names, and its pods.
func (c *controller) readCluster(ctx context.Context, job *rayv1.RayJob, snapshot *plan.Snapshot) (err error) {
	name, state, pinned := job.Status.RayClusterName, job.Status.JobDeploymentStatus, job.Status.Head
	if name == "" {
		return nil
	}
	if snapshot.LimitRanges, err = c.kube.LimitRanges(ctx, job.Namespace); err != nil {
		return err
	}
	running := state == rayv1.JobDeploymentStatusRunning
	tearingDown := state == rayv1.JobDeploymentStatusRetrying || state == rayv1.JobDeploymentStatusSuspending

	snapshot.Pods = byName(c.pods.Of(job.Namespace, name))
	tornDown := tearingDown && len(slices.DeleteFunc(slices.Clone(snapshot.Pods), raypod.Finished)) == 0
	snapshot.Cluster, err = kube.Get[rayv1.RayCluster](ctx, c.kube.Cache, job.Namespace, name)
	if err == nil && snapshot.Cluster == nil && (running || tornDown || pinned != nil && !tearingDown) {
		snapshot.Cluster, err = kube.Get[rayv1.RayCluster](ctx, c.kube.Live, job.Namespace, name)
	}
	if unreadable, ok := errors.AsType[*kube.UnreadableError](err); ok {
		snapshot.Cluster, _ = unreadable.Object.(*rayv1.RayCluster)
		snapshot.Unreadable, err = unreadable.Error(), nil
	}

	isOwnHead := func(pod *corev1.Pod) bool {
		if pinned != nil {
			return pod.UID == pinned.PodUID && raypod.RayRestarts(pod) == pinned.RestartCount
		}
		return raypod.IsHead(pod) && snapshot.Cluster != nil && metav1.IsControlledBy(pod, snapshot.Cluster)
	}
	switch {
	case err != nil:
	case tornDown && snapshot.Cluster == nil:
		snapshot.Pods, err = listPods(ctx, c.kube.Live, job.Namespace,
			client.MatchingLabels{rayv1.LabelCluster: name}, client.HasLabels{rayv1.LabelNodeType})
	case running && !slices.ContainsFunc(snapshot.Pods, isOwnHead):
		heads, err := listPods(ctx, c.kube.Live, job.Namespace,
			client.MatchingLabels{rayv1.LabelCluster: name, rayv1.LabelNodeType: rayv1.NodeTypeHead})
		snapshot.Pods = append(slices.DeleteFunc(snapshot.Pods, raypod.IsHead), heads...)
		return err
	}
	return err
}

func (c *controller) readSubmitter(ctx context.Context, job *rayv1.RayJob, snapshot *plan.Snapshot) error {
	finished := job.Status.JobDeploymentStatus.Finished()
	submitter, err := kube.Get[batchv1.Job](ctx, c.kube.Cache, job.Namespace, job.Name)
	// The cache hides a foreign Job, which matters once the job may create its own.
	if err == nil && submitter == nil && plan.UsesSubmitterJob(job) && len(snapshot.Pods) > 0 && !finished {
		submitter, err = kube.Get[batchv1.Job](ctx, c.kube.Live, job.Namespace, job.Name)
	}
	if err != nil {
		return err
	}
	pods, err := listPods(ctx, c.submitters, job.Namespace, client.MatchingFields{indexJob: job.Name})
	snapshot.SubmitterJob, snapshot.SubmitterPods = submitter, pods
	unsubmitted := job.Status.JobStatus == "" && !finished
	if unsubmitted && submitter != nil && metav1.IsControlledBy(submitter, job) && plan.LacksPod(submitter, pods) {
		snapshot.PodRefusal = c.readPodRefusal(ctx, submitter, pods)
	}
	return err
}

// readPodRefusal reads what only a Job's events say. It improves a message, so its failure fails no reconcile.
func (c *controller) readPodRefusal(ctx context.Context, submitter *batchv1.Job, pods []*corev1.Pod) string {
	events, err := kube.List[*corev1.Event](ctx, c.kube.Live, &corev1.EventList{}, submitter.Namespace,
		client.MatchingFields{"involvedObject.uid": string(submitter.UID), "reason": "FailedCreate"})
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot read a Job's events", "job", submitter.Name)
	}
	return c.kube.NameLimitRange(ctx, submitter.Namespace, lastRefusal(events, pods))
}

func (c *controller) readJobsWithSameID(ctx context.Context, job *rayv1.RayJob, snapshot *plan.Snapshot) error {
	unsubmitted := job.Status.JobStatus == "" && !job.Status.JobDeploymentStatus.Finished()
	if !unsubmitted || snapshot.Cluster == nil || job.Spec.JobID == "" || !plan.SharesCluster(job) {
		return nil
	}
	jobs, err := c.listJobs(ctx, job.Namespace, indexClaimedID, plan.IDOnCluster(job))
	snapshot.JobsWithSameID = slices.DeleteFunc(jobs, func(other *rayv1.RayJob) bool { return other.Name == job.Name })
	return err
}

// readReplacement tells a job that a user has replaced from one that was restored.
func (c *controller) readReplacement(ctx context.Context, job *rayv1.RayJob, snapshot *plan.Snapshot) error {
	if saved, _ := plan.Identity(job); saved.Name == "" || saved.UID == job.UID {
		return nil
	}
	live, err := kube.Get[rayv1.RayJob](ctx, c.kube.Live, job.Namespace, job.Name) // The cache drops managedFields.
	snapshot.Replaced = live != nil && live.UID == job.UID && madeByReplace(live)
	return err
}

// readAllClusters also finds those that a restore has left, which the status need not name.
func (c *controller) readAllClusters(ctx context.Context, job *rayv1.RayJob, snapshot *plan.Snapshot) (err error) {
	snapshot.Clusters, err = kube.List[*rayv1.RayCluster](ctx, c.kube.Cache, &rayv1.RayClusterList{}, job.Namespace,
		client.MatchingFields{indexJob: job.Name})
	for _, cluster := range snapshot.Clusters {
		if restore.HasOrphanedPods(cluster, c.pods.Of(job.Namespace, cluster.Name)) {
			snapshot.ClustersWithOrphans = append(snapshot.ClustersWithOrphans, cluster.UID)
		}
	}
	return err
}

func (c *controller) readService(ctx context.Context, job *rayv1.RayJob, snapshot *plan.Snapshot) (err error) {
	name := rayspec.StableHeadServiceName(job.Name)
	saved, restored := plan.Identity(job)
	mayCreate := job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning && snapshot.Cluster != nil
	switch takenOver := saved.Name == "" && job.Status.RayClusterName != ""; {
	case plan.SharesCluster(job):
	case mayCreate || restored || takenOver: // The cache hides a Service that is foreign, or that KubeRay made.
		snapshot.Service, err = kube.GetCachedOrLive[corev1.Service](ctx, c.kube, job.Namespace, name)
	default:
		snapshot.Service, err = kube.Get[corev1.Service](ctx, c.kube.Cache, job.Namespace, name)
	}
	return err
}

func (c *controller) readPool(ctx context.Context, job *rayv1.RayJob, snapshot *plan.Snapshot) error {
	name := pool.UsedBy(job)
	if name == "" || snapshot.Cluster != nil || !c.settings.Pools {
		return nil
	}
	jobs, err := c.listJobs(ctx, job.Namespace, indexPool, name)
	if err != nil {
		return err
	}
	snapshot.Place = pool.Place(job, jobs)
	snapshot.Pool, err = kube.Get[v1alpha1.RayClusterPool](ctx, c.kube.Cache, job.Namespace, name)
	if unreadable, ok := errors.AsType[*kube.UnreadableError](err); ok { // Its status says so.
		snapshot.Pool, _ = unreadable.Object.(*v1alpha1.RayClusterPool)
		return nil
	}
	return err
}

func (c *controller) readSweep(ctx context.Context, job *rayv1.RayJob, snapshot *plan.Snapshot) (err error) {
	if sweep := plan.SweepOf(job); sweep != "" && !plan.HoldsSweepPlace(job) {
		snapshot.Sweep, err = c.listJobs(ctx, job.Namespace, indexSweep, sweep)
	}
	return err
}

func (c *controller) listJobs(ctx context.Context, namespace, index, key string) ([]*rayv1.RayJob, error) {
	indexed := client.MatchingFields{index: key}
	return kube.List[*rayv1.RayJob](ctx, c.kube.Cache, &rayv1.RayJobList{}, namespace, indexed)
}

func listPods(
	ctx context.Context, reader client.Reader, namespace string, options ...client.ListOption,
) ([]*corev1.Pod, error) {
	pods, err := kube.List[*corev1.Pod](ctx, reader, &corev1.PodList{}, namespace, options...)
	return byName(pods), err
}

// byName sorts pods, so that a message about the first of some pods names the same one on every reconcile.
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
func lastRefusal(events []*corev1.Event, pods []*corev1.Pod) string {
	if len(events) == 0 {
		return ""
	}
	last := slices.MaxFunc(events, func(a, b *corev1.Event) int {
		return a.LastTimestamp.Compare(b.LastTimestamp.Time)
	})
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return last.LastTimestamp.Before(&pod.CreationTimestamp)
	}) {
		return ""
	}
	return refusalPreamble.ReplaceAllString(last.Message, "")
}
