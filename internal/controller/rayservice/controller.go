// Package rayservice is the RayService controller. It observes, lets package plan decide, and acts.
package rayservice

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/rayservice/plan"
	"github.com/remora-ray/remora/internal/controller/raywatch"
	"github.com/remora-ray/remora/internal/model/rayquery"
)

// +kubebuilder:rbac:groups=ray.io,resources=rayservices,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=ray.io,resources=rayservices/status,verbs=patch
// +kubebuilder:rbac:groups=ray.io,resources=rayservices/finalizers;rayclusters/finalizers,verbs=update
// +kubebuilder:rbac:groups=ray.io,resources=rayclusters,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch;create;patch;delete
// Where owner references are guarded, as on OpenShift, taking a Secret back needs the right to delete it.
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=list;watch
// +kubebuilder:rbac:groups=gateway.networking.k8s.io,resources=gateways;httproutes,verbs=get;list;watch;create;patch;delete

// rayWatcher is the part of raywatch.Watcher that the controller uses.
type rayWatcher interface {
	WatchServe(owner client.ObjectKey, wants ...rayquery.ServeWant)
	WatchProxies(owner client.ObjectKey, wants ...rayquery.ProxyWant)
	Serve(owner client.ObjectKey, cluster types.UID) rayquery.ServeAnswer
	Proxy(owner client.ObjectKey, pod types.UID) rayquery.ProxyAnswer
	ForgetService(owner client.ObjectKey)
}

type controller struct {
	kube     *kube.Client
	writer   kube.Writer
	pods     *kube.PodIndex
	ray      rayWatcher
	settings plan.Settings
	// The Gateway API's CRDs may be installed after the operator has started, or never.
	gateways, routes *kube.LazyWatch
	pacer            kube.Pacer
	// servicesCached holds, by key, the UIDs of RayServices whose Services are known to be in the cache.
	servicesCached sync.Map
}

// Setup adds the RayService controller to a manager.
func Setup(
	ctx context.Context, mgr manager.Manager,
	pods *kube.PodIndex, ray *raywatch.Watcher, flusher *kube.Flusher, settings plan.Settings,
) error {
	if err := errors.Join(gatewayv1.Install(mgr.GetScheme()), addIndexes(ctx, mgr.GetFieldIndexer())); err != nil {
		return err
	}
	client := kube.NewClient(mgr, "rayservice", flusher)
	c := &controller{kube: client, writer: client, pods: pods, ray: ray, settings: settings}
	built, err := c.addWatches(builder.ControllerManagedBy(mgr)).
		WatchesRawSource(ray.ServiceSource()).
		WatchesRawSource(client.FlushSource()).
		WithOptions(client.ControllerOptions()).
		Build(kube.Reconciler(client, c.reconcile, c.forget))
	wakeOwner := handler.EnqueueRequestsFromMapFunc(c.ownersOf)
	c.gateways = &kube.LazyWatch{Manager: mgr, Controller: built, Kind: &gatewayv1.Gateway{}, Handler: wakeOwner}
	c.routes = &kube.LazyWatch{Manager: mgr, Controller: built, Kind: &gatewayv1.HTTPRoute{}, Handler: wakeOwner}
	return err
}

func (c *controller) reconcile(ctx context.Context, service *rayv1.RayService) (wakeAt time.Time, err error) {
	if rayv1.ManagedElsewhere(service.Spec.ManagedBy) {
		return time.Time{}, nil
	}
	snapshot, err := c.observe(ctx, service)
	if err != nil {
		return time.Time{}, err
	}
	pods := 0
	for _, cluster := range snapshot.Clusters {
		pods += len(cluster.Pods)
	}
	c.pacer.SetPodCount(client.ObjectKeyFromObject(service), pods)
	return c.act(ctx, service, plan.Decide(service, snapshot, c.settings, time.Now()))
}

func (c *controller) forget(key client.ObjectKey) {
	c.ray.ForgetService(key)
	c.servicesCached.Delete(key)
	c.pacer.Forget(key)
}
