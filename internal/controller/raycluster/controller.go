// Package raycluster is the RayCluster controller. It observes, lets package plan decide, and acts.
package raycluster

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/raycluster/plan"
	"github.com/remora-ray/remora/internal/controller/raywatch"
	"github.com/remora-ray/remora/internal/model/rayquery"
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

// rayWatcher is the part of raywatch.Watcher that polls heads. A nil want stops a poll.
type rayWatcher interface {
	WatchActivity(owner client.ObjectKey, want *rayquery.ActivityWant)
	Activity(owner client.ObjectKey, cluster types.UID, run string) rayquery.ActivityAnswer
	WatchAccess(owner client.ObjectKey, want *rayquery.AccessWant)
	Access(owner client.ObjectKey, cluster types.UID, run string) rayquery.AccessAnswer
}

type controller struct {
	kube     *kube.Client
	writer   kube.Writer
	pods     *kube.PodIndex
	ray      rayWatcher
	pacer    kube.Pacer
	budgets  *kube.LazyWatch
	settings plan.Settings
	// redisKeys is locked by storage namespace, so that two clusters cannot both find it free.
	redisKeys keymutex.KeyMutex
}

// Setup adds the RayCluster controller to a manager.
func Setup(
	ctx context.Context, mgr manager.Manager,
	pods *kube.PodIndex, ray *raywatch.Watcher, flusher *kube.Flusher, settings plan.Settings,
) error {
	client := kube.NewClient(mgr, "raycluster", flusher)
	c := &controller{
		kube: client, writer: client, pods: pods, ray: ray,
		settings: settings, redisKeys: keymutex.NewHashed(1024),
	}
	if err := c.addIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}
	built, err := c.addWatches(builder.ControllerManagedBy(mgr)).
		WatchesRawSource(ray.ClusterSource()).
		WatchesRawSource(client.FlushSource()).
		WithOptions(client.ControllerOptions()).
		Build(kube.Reconciler(client, c.reconcile, c.forget))
	c.budgets = newBudgetWatch(mgr, built)
	return err
}

func (c *controller) reconcile(ctx context.Context, cluster *rayv1.RayCluster) (wakeAt time.Time, err error) {
	if rayv1.ManagedElsewhere(cluster.Spec.ManagedBy) {
		return time.Time{}, nil
	}
	if keys := rayspec.RedisKeysOf(cluster).StorageNamespace; keys != "" && keys != string(cluster.UID) {
		c.redisKeys.LockKey(keys)
		defer func() { _ = c.redisKeys.UnlockKey(keys) }() // It never fails.
	}
	// One clock serves both, as what must be read depends on it: a deleted head counts as gone after a while.
	now := time.Now()
	snapshot, err := c.observe(ctx, cluster, now)
	if err != nil {
		return time.Time{}, err
	}
	c.pacer.SetPodCount(client.ObjectKeyFromObject(cluster), len(snapshot.Pods))
	return c.act(ctx, cluster, plan.Decide(cluster, snapshot, c.settings, now))
}

func (c *controller) forget(key client.ObjectKey) {
	c.pacer.Forget(key)
	c.ray.WatchActivity(key, nil)
	c.ray.WatchAccess(key, nil)
}
