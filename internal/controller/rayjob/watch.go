package rayjob

import (
	"context"
	"errors"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/rayjob/plan"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/raypod"
)

const (
	// indexCluster lists a RayJob under its cluster's name, and indexClaimedID under its plan.ClaimedID.
	indexCluster   = "rayjob.cluster"
	indexClaimedID = "rayjob.claimed-id"
	// indexJob lists a cluster or a submitter's pod under its RayJob's name.
	indexJob = "rayjob.name"
	// indexPool and indexSweep list an unfinished RayJob under those names.
	indexPool, indexSweep = "rayjob.pool", "rayjob.sweep"
)

func addIndexes(ctx context.Context, main, submitters client.FieldIndexer) error {
	return errors.Join(
		main.IndexField(ctx, &rayv1.RayJob{}, indexCluster, kube.IndexBy(clusterOfJob)),
		main.IndexField(ctx, &rayv1.RayJob{}, indexClaimedID, kube.IndexBy(plan.ClaimedID)),
		main.IndexField(ctx, &rayv1.RayJob{}, indexPool, kube.IndexBy(pool.UsedBy)),
		main.IndexField(ctx, &rayv1.RayJob{}, indexSweep, kube.IndexBy(plan.SweepOf)),
		main.IndexField(ctx, &rayv1.RayCluster{}, indexJob, kube.IndexBy(jobNameOf)),
		submitters.IndexField(ctx, &corev1.Pod{}, indexJob, kube.IndexBy(jobNameOf)),
	)
}

// clusterOfJob leaves out the jobs that are done with a shared cluster. That may have thousands of
// them, and each event of its pods reads the index. A finished job that still has status.head is not
// done, as it may have to be stopped in Ray: see mustStopInRay in package plan.
func clusterOfJob(job *rayv1.RayJob) string {
	if job.Status.JobDeploymentStatus.Finished() && job.Status.Head == nil && plan.SharesCluster(job) {
		return ""
	}
	return job.Status.RayClusterName
}

// jobNameOf goes by label, so that a job also finds its predecessor's children, and orphans.
func jobNameOf(child client.Object) string {
	if child.GetLabels()[rayv1.LabelOriginatedKind] != rayv1.KindRayJob {
		return ""
	}
	return child.GetLabels()[rayv1.LabelOriginatedName]
}

func (c *controller) addWatches(b *builder.Builder, submitters cache.Cache) *builder.Builder {
	if c.settings.Scheduler != nil {
		kube.OwnsUntyped(b, c.settings.Scheduler.Kinds())
	}
	if c.settings.Pools {
		b.Watches(&v1alpha1.RayClusterPool{}, onChange(c.wakeJobsOfPool))
	}
	children := handler.EnqueueRequestsFromMapFunc(jobOfChild[client.Object])
	submitterPods := handler.TypedEnqueueRequestsFromMapFunc(jobOfChild[*corev1.Pod])
	return b.For(&rayv1.RayJob{}).
		Watches(&rayv1.RayJob{}, onChange(c.wakeJobsBehind)).
		Watches(&corev1.Service{}, children).
		Watches(&batchv1.Job{}, children).
		Watches(&rayv1.RayCluster{}, children).
		Watches(&rayv1.RayCluster{}, handler.EnqueueRequestsFromMapFunc(c.jobsOn(client.Object.GetName))).
		Watches(&corev1.Pod{}, onChange(c.rememberEndedHead)).
		Watches(&corev1.Pod{}, c.pacer.Handler(c.jobsOn(clusterOfPod)), builder.WithPredicates(headsAndEndedPods)).
		WatchesRawSource(source.Kind(submitters, &corev1.Pod{}, submitterPods))
}

// jobsOn wakes the jobs that run on an object's cluster, whether they own it or have selected it.
func (c *controller) jobsOn(clusterOf func(client.Object) string) handler.MapFunc {
	return func(ctx context.Context, object client.Object) (requests []reconcile.Request) {
		// A synced cache fails only on an unknown index.
		jobs, _ := c.listJobs(ctx, object.GetNamespace(), indexCluster, clusterOf(object))
		for _, job := range jobs {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(job)})
		}
		return requests
	}
}

func clusterOfPod(pod client.Object) string { return pod.GetLabels()[rayv1.LabelCluster] }

func jobOfChild[T client.Object](_ context.Context, child T) []reconcile.Request {
	if name := jobNameOf(child); name != "" {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: child.GetNamespace(), Name: name}}}
	}
	return nil
}

// headsAndEndedPods leaves workers' progress to the cluster's status, which sums it up.
var headsAndEndedPods = predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool { return raypod.IsHead(e.Object.(*corev1.Pod)) },
	UpdateFunc: func(e event.UpdateEvent) bool {
		pod := e.ObjectNew.(*corev1.Pod)
		justDeleted := pod.DeletionTimestamp != nil && e.ObjectOld.GetDeletionTimestamp() == nil
		return raypod.IsHead(pod) || raypod.Finished(pod) || justDeleted
	},
}
