package rayjob

import (
	"context"
	"fmt"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/raywatch"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// +kubebuilder:rbac:groups=ray.io,resources=rayjobs,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups=ray.io,resources=rayjobs/status,verbs=patch
// +kubebuilder:rbac:groups=ray.io,resources=rayjobs/finalizers,verbs=update
// +kubebuilder:rbac:groups=ray.io,resources=rayclusters,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;patch;delete

// The names of this controller's indexes.
const (
	jobsByCluster = "job.cluster"
	jobsByClaim   = "job.claim"
	clustersByJob = "job.origin"
	podsByJob     = "job.name"
)

type controller struct {
	kube *kube.Client
	pods *kube.PodIndex
	// submitters caches submitter pods, which the manager's cache of Ray pods leaves out.
	submitters client.Reader
	ray        *raywatch.Watcher
	settings   Settings
	pacer      kube.Pacer
	questions  sync.Map // From a RayJob's key to its open Question.
}

// Setup adds the RayJob controller to a manager. submitters must hold the pods of submitter Jobs.
func Setup(ctx context.Context, mgr manager.Manager, pods *kube.PodIndex, submitters cache.Cache, watcher *raywatch.Watcher, settings Settings) error {
	if err := addIndexes(ctx, mgr.GetCache(), submitters); err != nil {
		return fmt.Errorf("index the objects of RayJobs: %w", err)
	}
	c := &controller{kube: kube.NewClient(mgr, "rayjob"), pods: pods, submitters: submitters, ray: watcher, settings: settings}
	jobs := builder.ControllerManagedBy(mgr)
	if settings.Scheduler != nil {
		kube.OwnsUntyped(jobs, settings.Scheduler.Kinds())
	}
	return jobs.
		For(&rayv1.RayJob{}).
		Watches(&corev1.Service{}, handler.EnqueueRequestsFromMapFunc(jobOfChild[client.Object])).
		Watches(&batchv1.Job{}, handler.EnqueueRequestsFromMapFunc(jobOfChild[client.Object])).
		Watches(&rayv1.RayCluster{}, handler.EnqueueRequestsFromMapFunc(jobOfChild[client.Object])).
		Watches(&rayv1.RayCluster{}, handler.EnqueueRequestsFromMapFunc(c.jobsOn(client.Object.GetName))).
		Watches(&corev1.Pod{}, c.pacer.Handler(c.jobsOn(clusterOfPod)), builder.WithPredicates(headsAndDepartures)).
		WatchesRawSource(source.Kind(submitters, &corev1.Pod{}, handler.TypedEnqueueRequestsFromMapFunc(jobOfChild[*corev1.Pod]))).
		WatchesRawSource(watcher.JobSource()).
		WithOptions(c.kube.ControllerOptions()).
		Complete(kube.Reconciler(c.kube, c.pass, c.forget))
}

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
		if job, ok := object.(*rayv1.RayJob); ok && claimOf(job) != "" {
			return []string{claimOf(job)}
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

func (c *controller) pass(ctx context.Context, job *rayv1.RayJob) (time.Time, error) {
	if rayv1.ManagedElsewhere(job.Spec.ManagedBy) {
		return time.Time{}, nil
	}
	snapshot, err := c.observe(ctx, job)
	if err == nil {
		err = c.observeLeftovers(ctx, job, &snapshot)
	}
	if err != nil {
		return time.Time{}, err
	}
	c.pacer.SetPodCount(client.ObjectKeyFromObject(job), len(snapshot.Pods))
	return c.act(ctx, job, snapshot)
}

func (c *controller) forget(key client.ObjectKey) {
	c.ray.ForgetJob(key)
	c.questions.Delete(key)
	c.pacer.Forget(key)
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
