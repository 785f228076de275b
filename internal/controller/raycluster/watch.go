package raycluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimecontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/raycluster/plan"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

const (
	// indexOwner lists children under the UID of their controller, and ownerless Secrets under orphanKey.
	indexOwner = "raycluster.owner"
	// indexRedisKeys lists clusters and heads under their storage namespace in Redis.
	indexRedisKeys = "raycluster.redis-keys"
)

func (c *controller) addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	for _, kind := range c.ownedKinds() {
		if err := indexer.IndexField(ctx, kind.object, indexOwner, ownerKeys); err != nil {
			return fmt.Errorf("index %s: %w", change.Kind(kind.object), err)
		}
	}
	return errors.Join(
		indexer.IndexField(ctx, &rayv1.RayCluster{}, indexRedisKeys, storageNamespace),
		indexer.IndexField(ctx, &corev1.Pod{}, indexRedisKeys, storageNamespace))
}

func (c *controller) addWatches(b *builder.Builder) *builder.Builder {
	moreThanCounts := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return !onlyCountsChanged(e) }}
	b.For(&rayv1.RayCluster{}, builder.WithPredicates(moreThanCounts)).
		Watches(&rayv1.RayCluster{}, c.pacer.DebounceUpdates(onlyCountsChanged)).
		Watches(&corev1.Pod{}, c.pacer.Handler(labelledCluster)).
		Watches(&corev1.PersistentVolumeClaim{}, handler.EnqueueRequestsFromMapFunc(labelledCluster)).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(labelledCluster)).
		Watches(&networkingv1.NetworkPolicy{}, handler.EnqueueRequestsFromMapFunc(c.clustersOfPolicy))
	for _, kind := range c.ownedKinds() {
		b.Owns(kind.object)
	}
	if c.settings.Scheduler != nil {
		kube.OwnsUntyped(b, c.settings.Scheduler.Kinds())
	}
	return b
}

type ownedKind struct {
	object client.Object
	list   client.ObjectList
}

func (c *controller) ownedKinds() []ownedKind {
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
	if c.settings.Manifest.Routes {
		routes := &unstructured.UnstructuredList{}
		routes.SetGroupVersionKind(manifest.RouteKind.GroupVersion().WithKind("RouteList"))
		kinds = append(kinds, ownedKind{kube.Untyped(manifest.RouteKind), routes})
	}
	return kinds
}

// ownerKeys files a Secret without an owner under its cluster's name, to find a restored CA.
func ownerKeys(child client.Object) []string {
	if owner := metav1.GetControllerOfNoCopy(child); owner != nil && owner.Kind == rayv1.KindRayCluster {
		return []string{string(owner.UID)}
	}
	if _, isSecret := child.(*corev1.Secret); isSecret && len(child.GetOwnerReferences()) == 0 {
		return []string{orphanKey(child.GetLabels()[rayv1.LabelCluster])}
	}
	return nil
}

func orphanKey(cluster string) string { return "orphan-of-" + cluster }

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

// labelledCluster also wakes a cluster for what it does not own: a foreign head, or an orphan.
func labelledCluster(_ context.Context, object client.Object) []reconcile.Request {
	name := cmp.Or(raypod.ClusterOfUnlabelled(object), object.GetLabels()[rayv1.LabelCluster])
	if name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
}

// onlyCountsChanged reports whether an update changed only the counts and messages in a cluster's status, on
// which no reconcile acts. They are written every few seconds while workers start, and each reconcile
// reads every pod.
func onlyCountsChanged(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*rayv1.RayCluster), e.ObjectNew.(*rayv1.RayCluster)
	metadata := before.ObjectMeta // Its generation stands for the spec.
	metadata.ResourceVersion, metadata.ManagedFields = after.ResourceVersion, after.ManagedFields
	return equality.Semantic.DeepEqual(&metadata, &after.ObjectMeta) &&
		plan.OnlyCountsDiffer(&before.Status, &after.Status)
}

// clustersOfPolicy wakes the clusters whose default policy may depend on a policy that is not the operator's.
func (c *controller) clustersOfPolicy(ctx context.Context, policy client.Object) (requests []reconcile.Request) {
	if policy.GetLabels()[rayv1.LabelCreatedBy] == rayv1.CreatedBy {
		return nil
	}
	var clusters rayv1.RayClusterList
	err := c.kube.Cache.List(ctx, &clusters, client.InNamespace(policy.GetNamespace()), client.UnsafeDisableDeepCopy)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the clusters beside a NetworkPolicy", "policy", policy.GetName())
	}
	for _, cluster := range pointers(clusters.Items) {
		if rayspec.TokenAuth(cluster) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(cluster)})
		}
	}
	return requests
}

// newBudgetWatch is lazy, so that the operator needs no right to PodDisruptionBudgets until a cluster has one.
func newBudgetWatch(mgr manager.Manager, built runtimecontroller.Controller) *kube.LazyWatch {
	return &kube.LazyWatch{
		Manager:    mgr,
		Controller: built,
		Kind:       &policyv1.PodDisruptionBudget{},
		Handler:    handler.EnqueueRequestsFromMapFunc(labelledCluster),
		// Kubernetes rewrites a budget's status with every change of its pods.
		Predicates: []predicate.Predicate{predicate.GenerationChangedPredicate{}},
		Index:      ownerKeys,
		IndexName:  indexOwner,
	}
}
