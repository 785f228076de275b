// Package rayservice is the RayService controller. It observes, lets package plan decide, and acts.
package rayservice

import (
	"context"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/rayservice/plan"
	"github.com/remora-ray/remora/internal/controller/raywatch"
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

const (
	indexOwner   = "rayservice.owner"
	indexService = "rayservice.service"
)

type controller struct {
	kube     *kube.Client
	writer   kube.Writer
	pods     *kube.PodIndex
	ray      rayWatcher
	settings plan.Settings
	gateways gatewayWatches
	pacer    kube.Pacer
	// servicesCached holds, by key, the UIDs of RayServices whose Services are known to be in the cache.
	servicesCached sync.Map
}

// Setup adds the RayService controller to a manager.
func Setup(ctx context.Context, mgr manager.Manager, pods *kube.PodIndex, ray *raywatch.Watcher, settings plan.Settings) error {
	if err := gatewayv1.Install(mgr.GetScheme()); err != nil {
		return err
	}
	if err := addIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}
	client := kube.NewClient(mgr, "rayservice")
	c := &controller{kube: client, writer: client, pods: pods, ray: ray, settings: settings}
	wakeOwner := handler.EnqueueRequestsFromMapFunc(c.concerned)
	built, err := builder.ControllerManagedBy(mgr).
		For(&rayv1.RayService{}).
		Watches(&rayv1.RayCluster{}, wakeOwner).
		Watches(&corev1.Pod{}, c.pacer.Handler(c.concerned)).
		Watches(&corev1.Service{}, wakeOwner).
		Watches(&corev1.Secret{}, wakeOwner).
		Watches(&discoveryv1.EndpointSlice{}, wakeOwner).
		WatchesRawSource(ray.ServiceSource()).
		WithOptions(c.kube.ControllerOptions()).
		Build(kube.Reconciler(c.kube, c.reconcile, c.forget))
	c.gateways.cache, c.gateways.controller, c.gateways.handler = mgr.GetCache(), built, wakeOwner
	return err
}

func (c *controller) reconcile(ctx context.Context, service *rayv1.RayService) (time.Time, error) {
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
	return c.act(ctx, service, plan.Decide(service, *snapshot, c.settings, time.Now()))
}

func (c *controller) forget(key client.ObjectKey) {
	c.ray.ForgetService(key)
	c.servicesCached.Delete(key)
	c.pacer.Forget(key)
}

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	byOwner := func(object client.Object) []string {
		if owner := serviceOwning(object); owner != nil {
			return []string{string(owner.UID)}
		}
		if origin := originOfOrphan(object); origin != "" {
			return []string{orphansOf(origin)}
		}
		return nil
	}
	for _, kind := range []client.Object{&rayv1.RayCluster{}, &corev1.Service{}} {
		if err := indexer.IndexField(ctx, kind, indexOwner, byOwner); err != nil {
			return err
		}
	}
	return indexer.IndexField(ctx, &discoveryv1.EndpointSlice{}, indexService, func(object client.Object) []string {
		return []string{object.GetLabels()[discoveryv1.LabelServiceName]}
	})
}

func serviceOwning(object client.Object) *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil && owner.Kind == rayv1.KindRayService {
		return owner
	}
	return nil
}

// originOfOrphan returns the RayService, or its cluster, that an object without an owner says it came from.
func originOfOrphan(object client.Object) string {
	labels := object.GetLabels()
	if len(object.GetOwnerReferences()) > 0 || labels[rayv1.LabelOriginatedKind] != rayv1.KindRayService {
		return ""
	}
	return labels[rayv1.LabelOriginatedName]
}

// orphansOf is the key under which indexOwner lists such objects.
func orphansOf(origin string) string { return "orphans/" + origin }

// concerned follows a child's owners up to a RayService. An EndpointSlice leads to its Service, and
// a pod or a Secret to its cluster.
func (c *controller) concerned(ctx context.Context, object client.Object) []reconcile.Request {
	key := client.ObjectKey{Namespace: object.GetNamespace()}
	var parent client.Object
	_, isSlice := object.(*discoveryv1.EndpointSlice)
	switch owner := metav1.GetControllerOfNoCopy(object); {
	case isSlice:
		key.Name, parent = object.GetLabels()[discoveryv1.LabelServiceName], &corev1.Service{}
	case owner != nil && owner.Kind == rayv1.KindRayService:
		key.Name = owner.Name
		return []reconcile.Request{{NamespacedName: key}}
	case owner != nil && owner.Kind == rayv1.KindRayCluster:
		key.Name, parent = owner.Name, &rayv1.RayCluster{}
	case owner == nil:
		return c.mayAdopt(ctx, object)
	default:
		return nil
	}
	// A parent that is not in the cache yet wakes the RayService itself when it arrives.
	if c.kube.Cache.Get(ctx, key, parent, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	if !isSlice && serviceOwning(parent) == nil {
		return nil
	}
	return c.concerned(ctx, parent)
}

// mayAdopt returns the RayService whose child an object without an owner may be.
func (c *controller) mayAdopt(ctx context.Context, object client.Object) []reconcile.Request {
	key := client.ObjectKey{Namespace: object.GetNamespace(), Name: originOfOrphan(object)}
	switch object.(type) {
	case *corev1.Secret:
		key.Name = object.GetLabels()[rayv1.LabelCluster]
	case *gatewayv1.Gateway, *gatewayv1.HTTPRoute:
		key.Name = object.GetName()[:max(strings.LastIndex(object.GetName(), "-"), 0)]
	}
	if key.Name == "" {
		return nil
	}
	requests := []reconcile.Request{{NamespacedName: key}}
	// A Secret or a backend Service is named after its cluster.
	var cluster rayv1.RayCluster
	if c.kube.Cache.Get(ctx, key, &cluster, client.UnsafeDisableDeepCopy) == nil && serviceOwning(&cluster) != nil {
		requests = append(requests, c.concerned(ctx, &cluster)...)
	}
	return requests
}
