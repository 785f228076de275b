// Package raycluster runs RayClusters. observe.go gathers a snapshot, plan.go decides from it alone,
// act.go carries the plan out, and status.go says what came of it.
package raycluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/raywatch"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// The operator must itself hold the rights that it grants to an autoscaler, pods/resize among them.
// It deletes no Secret and no claim, but changing an object's owner takes that right.
//
// +kubebuilder:rbac:groups=ray.io,resources=rayclusters,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups=ray.io,resources=rayclusters/status,verbs=patch
// +kubebuilder:rbac:groups=ray.io,resources=rayclusters/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=pods;services;serviceaccounts,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=pods/resize,verbs=patch
// +kubebuilder:rbac:groups="",resources=secrets;persistentvolumeclaims,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=events,verbs=list
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=roles;rolebindings,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=networking.k8s.io,resources=ingresses;networkpolicies,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=route.openshift.io,resources=routes,verbs=get;list;watch;create;patch;delete

const (
	// indexOwner is the cache's index of children by the UID of their controller.
	indexOwner = "cluster-owner"
	// indexKeys is its index of clusters and heads by their storage namespace in Redis.
	indexKeys = "redis-keys"
)

type reconciler struct {
	kube    *kube.Client
	pods    *kube.PodIndex
	ray     *raywatch.Watcher
	pacer   kube.Pacer
	budgets budgetWatch
	options Options
	// keys is locked by storage namespace, so that two clusters cannot both find it free.
	keys keymutex.KeyMutex
}

// Setup adds the RayCluster controller to a manager.
func Setup(ctx context.Context, mgr manager.Manager, pods *kube.PodIndex, ray *raywatch.Watcher, options Options) error {
	r := &reconciler{kube: kube.NewClient(mgr, "raycluster"), pods: pods, ray: ray, options: options, keys: keymutex.NewHashed(1024)}
	controller := builder.ControllerManagedBy(mgr).
		For(&rayv1.RayCluster{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return !recounted(e) }})).
		Watches(&rayv1.RayCluster{}, r.pacer.DebounceUpdates(recounted)).
		Watches(&corev1.Pod{}, r.pacer.Handler(labelledCluster)).
		Watches(&corev1.PersistentVolumeClaim{}, handler.EnqueueRequestsFromMapFunc(labelledCluster)).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(labelledCluster)).
		Watches(&networkingv1.NetworkPolicy{}, handler.EnqueueRequestsFromMapFunc(r.clustersBeside)).
		WatchesRawSource(ray.ClusterSource()).
		WithOptions(r.kube.ControllerOptions())
	for _, kind := range r.ownedKinds() {
		if err := mgr.GetFieldIndexer().IndexField(ctx, kind.object, indexOwner, controllerUID); err != nil {
			return fmt.Errorf("index %s: %w", change.Kind(kind.object), err)
		}
		controller.Owns(kind.object)
	}
	for _, kind := range []client.Object{&rayv1.RayCluster{}, &corev1.Pod{}} {
		if err := mgr.GetFieldIndexer().IndexField(ctx, kind, indexKeys, storageNamespace); err != nil {
			return fmt.Errorf("index %s: %w", change.Kind(kind), err)
		}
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
	r.ray.WatchAccess(key, nil)
}

func (r *reconciler) pass(ctx context.Context, cluster *rayv1.RayCluster) (time.Time, error) {
	if rayv1.ManagedElsewhere(cluster.Spec.ManagedBy) {
		return time.Time{}, nil
	}
	if keys := rayspec.RedisKeysOf(cluster).StorageNamespace; keys != "" && keys != string(cluster.UID) {
		r.keys.LockKey(keys)
		defer func() { _ = r.keys.UnlockKey(keys) }() // It never fails.
	}
	now := time.Now()
	seen, err := r.observe(ctx, cluster, now)
	if err != nil {
		return time.Time{}, err
	}
	r.pacer.SetPodCount(client.ObjectKeyFromObject(cluster), seen.pods.labelled)
	options := r.options
	if options.Manifest.LimitRanges, err = r.kube.LimitRanges(ctx, cluster.Namespace); err != nil {
		return time.Time{}, err
	}
	plan := decide(cluster, seen, options, now)
	r.ray.WatchActivity(client.ObjectKeyFromObject(cluster), plan.watch)
	r.ray.WatchAccess(client.ObjectKeyFromObject(cluster), plan.askAccess)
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
		routes := &unstructured.UnstructuredList{}
		routes.SetGroupVersionKind(manifest.RouteKind.GroupVersion().WithKind("RouteList"))
		kinds = append(kinds, ownedKind{kube.Untyped(manifest.RouteKind), routes})
	}
	return kinds
}

// controllerUID files a Secret without an owner under its cluster's name, to find a restored CA.
func controllerUID(child client.Object) []string {
	if owner := metav1.GetControllerOfNoCopy(child); owner != nil && owner.Kind == rayv1.KindRayCluster {
		return []string{string(owner.UID)}
	}
	if _, isSecret := child.(*corev1.Secret); isSecret && len(child.GetOwnerReferences()) == 0 {
		return []string{orphanOf(child.GetLabels()[rayv1.LabelCluster])}
	}
	return nil
}

func orphanOf(cluster string) string { return "orphan-of-" + cluster }

func storageNamespace(object client.Object) []string {
	var keys rayspec.RedisKeys
	switch object := object.(type) {
	case *rayv1.RayCluster:
		keys = rayspec.RedisKeysOf(object)
	case *corev1.Pod:
		keys = rayspec.RedisKeysOfHead(object)
	}
	if keys.StorageNamespace == "" {
		return nil
	}
	return []string{keys.StorageNamespace}
}

// labelledCluster also wakes a cluster for what it does not own: a stranger's head, or an orphan.
func labelledCluster(_ context.Context, object client.Object) []reconcile.Request {
	name := cmp.Or(raypod.AlteredPodsCluster(object), object.GetLabels()[rayv1.LabelCluster])
	if name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
}
