package raycluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// recounted reports whether an update changed only the counts and messages in a cluster's status, on
// which no pass acts. They are written every few seconds while workers start, and each pass reads every pod.
func recounted(e event.UpdateEvent) bool {
	before, wasCluster := e.ObjectOld.(*rayv1.RayCluster)
	after, isCluster := e.ObjectNew.(*rayv1.RayCluster)
	if !wasCluster || !isCluster {
		return false
	}
	metadata := before.ObjectMeta // Its generation stands for the spec.
	metadata.ResourceVersion, metadata.ManagedFields = after.ResourceVersion, after.ManagedFields
	return equality.Semantic.DeepEqual(&metadata, &after.ObjectMeta) && onlyCountsDiffer(&before.Status, &after.Status)
}

// clustersBeside wakes the clusters whose default policy may depend on a policy that is not the operator's.
func (r *reconciler) clustersBeside(ctx context.Context, policy client.Object) (requests []reconcile.Request) {
	if policy.GetLabels()[rayv1.LabelCreatedBy] == rayv1.CreatedBy {
		return nil
	}
	var clusters rayv1.RayClusterList
	if err := r.kube.Cache.List(ctx, &clusters, client.InNamespace(policy.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the clusters beside a NetworkPolicy", "policy", policy.GetName())
	}
	for _, cluster := range pointers(clusters.Items) {
		if rayspec.TokenAuth(cluster) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(cluster)})
		}
	}
	return requests
}

// budgetSyncTimeout bounds the one wait for the informer of PodDisruptionBudgets.
const budgetSyncTimeout = 10 * time.Second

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
