package rayjob

import (
	"context"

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
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/rayjob/plan"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// The names of this controller's indexes.
const (
	jobsByCluster = "job.cluster"
	jobsByClaim   = "job.claim"
	clustersByJob = "job.origin"
	podsByJob     = "job.name"
)

func addIndexes(ctx context.Context, main, submitters client.FieldIndexer) error {
	err := main.IndexField(ctx, &rayv1.RayJob{}, jobsByCluster, func(object client.Object) []string {
		// A shared cluster may have thousands of finished jobs, and each of its pods' events reads this index.
		job, ok := object.(*rayv1.RayJob)
		if !ok || job.Status.JobDeploymentStatus.Finished() && job.Status.Head == nil && job.Spec.SelectsCluster() {
			return nil
		}
		return []string{job.Status.RayClusterName}
	})
	if err != nil {
		return err
	}
	err = main.IndexField(ctx, &rayv1.RayJob{}, jobsByClaim, func(object client.Object) []string {
		if job, ok := object.(*rayv1.RayJob); ok && plan.ClaimOf(job) != "" {
			return []string{plan.ClaimOf(job)}
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = main.IndexField(ctx, &rayv1.RayCluster{}, clustersByJob, func(cluster client.Object) []string {
		if labels := cluster.GetLabels(); labels[rayv1.LabelOriginatedKind] == rayv1.KindRayJob {
			return []string{labels[rayv1.LabelOriginatedName]}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return submitters.IndexField(ctx, &corev1.Pod{}, podsByJob, func(pod client.Object) []string {
		return []string{pod.GetLabels()[rayv1.LabelOriginatedName]}
	})
}

func (c *controller) addWatches(b *builder.Builder, submitters cache.Cache) *builder.Builder {
	if c.settings.Scheduler != nil {
		kube.OwnsUntyped(b, c.settings.Scheduler.Kinds())
	}
	children := handler.EnqueueRequestsFromMapFunc(jobOfChild[client.Object])
	submitterPods := handler.TypedEnqueueRequestsFromMapFunc(jobOfChild[*corev1.Pod])
	return b.For(&rayv1.RayJob{}).
		Watches(&corev1.Service{}, children).
		Watches(&batchv1.Job{}, children).
		Watches(&rayv1.RayCluster{}, children).
		Watches(&rayv1.RayCluster{}, handler.EnqueueRequestsFromMapFunc(c.jobsOn(client.Object.GetName))).
		Watches(&corev1.Pod{}, c.pacer.Handler(c.jobsOn(clusterOfPod)), builder.WithPredicates(headsAndDepartures)).
		WatchesRawSource(source.Kind(submitters, &corev1.Pod{}, submitterPods))
}

// jobsOn wakes the jobs that run on an object's cluster, whether they own it or have selected it.
func (c *controller) jobsOn(clusterOf func(client.Object) string) handler.MapFunc {
	return func(ctx context.Context, object client.Object) (requests []reconcile.Request) {
		var jobs rayv1.RayJobList
		if clusterOf(object) == "" || c.kube.Cache.List(ctx, &jobs, client.InNamespace(object.GetNamespace()),
			client.MatchingFields{jobsByCluster: clusterOf(object)}, client.UnsafeDisableDeepCopy) != nil {
			return nil
		}
		for i := range jobs.Items {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&jobs.Items[i])})
		}
		return requests
	}
}

func clusterOfPod(pod client.Object) string { return pod.GetLabels()[rayv1.LabelCluster] }

// jobOfChild goes by label, so that a job also hears of its predecessor's children, and of ownerless ones.
func jobOfChild[T client.Object](_ context.Context, object T) []reconcile.Request {
	labels := object.GetLabels()
	if labels[rayv1.LabelOriginatedKind] != rayv1.KindRayJob {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: labels[rayv1.LabelOriginatedName]}}}
}

// headsAndDepartures leaves workers' progress to the cluster's status, which sums it up.
var headsAndDepartures = predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool {
		pod, ok := e.Object.(*corev1.Pod)
		return ok && raypod.IsHead(pod)
	},
	UpdateFunc: func(e event.UpdateEvent) bool {
		pod, ok := e.ObjectNew.(*corev1.Pod)
		return ok && (raypod.IsHead(pod) || raypod.Finished(pod) || pod.DeletionTimestamp != nil && e.ObjectOld.GetDeletionTimestamp() == nil)
	},
}
