// Package cluster runs RayClusters. observe.go gathers a snapshot, plan.go decides from it alone,
// act.go carries the plan out, and status.go says what came of it.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
	"github.com/remora-ray/remora/internal/kube"
	"github.com/remora-ray/remora/internal/manifest"
	"github.com/remora-ray/remora/internal/raywatch"
)

// The operator must itself hold the rights that it grants to an autoscaler, pods/resize among them.
//
// +kubebuilder:rbac:groups=ray.io,resources=rayclusters,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups=ray.io,resources=rayclusters/status,verbs=patch
// +kubebuilder:rbac:groups=ray.io,resources=rayclusters/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=pods;services;serviceaccounts,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=pods/resize,verbs=patch
// +kubebuilder:rbac:groups="",resources=secrets;persistentvolumeclaims,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=delete
// +kubebuilder:rbac:groups="",resources=events,verbs=list
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=roles;rolebindings,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=networking.k8s.io,resources=ingresses;networkpolicies,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=route.openshift.io,resources=routes,verbs=get;list;watch;create;patch;delete

const (
	// indexOwner is the cache's index of children by the UID of their controller.
	indexOwner = "cluster-owner"
	// budgetSyncTimeout bounds the one wait for the informer of PodDisruptionBudgets.
	budgetSyncTimeout = 10 * time.Second
)

type reconciler struct {
	kube    *kube.Client
	ray     *raywatch.Watcher
	pacer   kube.Pacer
	budgets budgetWatch
	options Options
}

// Setup adds the RayCluster controller to a manager.
func Setup(ctx context.Context, mgr manager.Manager, ray *raywatch.Watcher, options Options) error {
	r := &reconciler{kube: kube.NewClient(mgr, "raycluster"), ray: ray, options: options}
	controller := builder.ControllerManagedBy(mgr).
		For(&rayv1.RayCluster{}).
		Watches(&corev1.Pod{}, r.pacer.Handler(labelledCluster)).
		Watches(&corev1.PersistentVolumeClaim{}, handler.EnqueueRequestsFromMapFunc(labelledCluster)).
		WatchesRawSource(ray.ClusterSource()).
		WithOptions(r.kube.ControllerOptions())
	for _, kind := range r.ownedKinds() {
		if err := mgr.GetFieldIndexer().IndexField(ctx, kind.object, indexOwner, controllerUID); err != nil {
			return fmt.Errorf("index %s: %w", change.Kind(kind.object), err)
		}
		controller.Owns(kind.object)
	}
	if options.Scheduler != nil {
		kube.OwnsUntyped(controller, options.Scheduler.Kinds())
	}
	built, err := controller.Build(kube.Reconciler(r.kube, r.pass, r.forget))
	r.budgets.cache, r.budgets.watch = mgr.GetCache(), built
	return err
}

func (r *reconciler) forget(key client.ObjectKey) {
	r.pacer.Forget(key)
	r.ray.WatchActivity(key, nil)
}

func (r *reconciler) pass(ctx context.Context, cluster *rayv1.RayCluster) (time.Time, error) {
	if rayv1.ManagedElsewhere(cluster.Spec.ManagedBy) {
		return time.Time{}, nil
	}
	now := time.Now()
	seen, err := r.observe(ctx, cluster, now)
	if err != nil {
		return time.Time{}, err
	}
	r.pacer.Note(client.ObjectKeyFromObject(cluster), len(seen.pods))
	plan := decide(cluster, seen, r.options, now)
	r.ray.WatchActivity(client.ObjectKeyFromObject(cluster), plan.watch)
	result, err := r.act(ctx, cluster, plan)
	if result == nil {
		return plan.wakeAt, err
	}

	report := plan.report(result)
	if slices.ContainsFunc(plan.batches, batch.full) && result.err() == nil {
		report.wakeAt = now // The next slice need not wait for the pacer.
	}
	if report.status != nil {
		if err := r.kube.WriteStatus(ctx, cluster, report.status); err != nil {
			r.kube.Emit(cluster, result.events...)
			return report.wakeAt, errors.Join(client.IgnoreNotFound(err), result.err())
		}
	}
	r.kube.Emit(cluster, append(result.events, report.events...)...)
	return report.wakeAt, result.err()
}

type ownedKind struct {
	object client.Object
	list   client.ObjectList
}

func (r *reconciler) ownedKinds() []ownedKind {
	kinds := []ownedKind{
		{&corev1.Service{}, &corev1.ServiceList{}},
		{&corev1.Secret{}, &corev1.SecretList{}},
		{&corev1.ServiceAccount{}, &corev1.ServiceAccountList{}},
		{&rbacv1.Role{}, &rbacv1.RoleList{}},
		{&rbacv1.RoleBinding{}, &rbacv1.RoleBindingList{}},
		{&networkingv1.Ingress{}, &networkingv1.IngressList{}},
		{&networkingv1.NetworkPolicy{}, &networkingv1.NetworkPolicyList{}},
		{&batchv1.Job{}, &batchv1.JobList{}},
	}
	if r.options.Manifest.Routes {
		route, routes := &unstructured.Unstructured{}, &unstructured.UnstructuredList{}
		route.SetGroupVersionKind(manifest.RouteKind)
		routes.SetGroupVersionKind(manifest.RouteKind.GroupVersion().WithKind("RouteList"))
		kinds = append(kinds, ownedKind{route, routes})
	}
	return kinds
}

func controllerUID(child client.Object) []string {
	if owner := metav1.GetControllerOfNoCopy(child); owner != nil && owner.Kind == rayv1.KindRayCluster {
		return []string{string(owner.UID)}
	}
	return nil
}

// labelledCluster also wakes a cluster for what it does not own: a stranger's head, or a retained claim.
func labelledCluster(_ context.Context, object client.Object) []reconcile.Request {
	name := object.GetLabels()[rayv1.LabelCluster]
	if name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
}

// budgetWatch starts watching PodDisruptionBudgets when a cluster first needs them. Until then the
// operator spends nothing on them, and needs no right to them.
type budgetWatch struct {
	cache cache.Cache
	watch interface{ Watch(source.Source) error }

	mu      sync.Mutex
	indexed bool
	running atomic.Bool
}

func (b *budgetWatch) ensure(ctx context.Context, live client.Reader, namespace string) error {
	if b.running.Load() {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, budgetSyncTimeout)
	defer cancel()
	// Without the right, an informer would wait in silence.
	if err := live.List(ctx, &policyv1.PodDisruptionBudgetList{}, client.InNamespace(namespace), client.Limit(1)); err != nil {
		return err
	}
	var kind client.Object = &policyv1.PodDisruptionBudget{}
	if _, err := b.cache.GetInformer(ctx, kind); err != nil {
		return err
	}
	if !b.indexed {
		if err := b.cache.IndexField(ctx, kind, indexOwner, controllerUID); err != nil {
			return err
		}
		b.indexed = true
	}
	// Kubernetes rewrites a budget's status with every change of its pods.
	err := b.watch.Watch(source.Kind(b.cache, kind, handler.EnqueueRequestsFromMapFunc(labelledCluster), predicate.GenerationChangedPredicate{}))
	b.running.Store(err == nil)
	return err
}
