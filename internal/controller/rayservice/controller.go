package rayservice

import (
	"context"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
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

type reconciler struct {
	client   *kube.Client
	pods     *kube.PodIndex
	ray      *raywatch.Watcher
	settings Settings
	gateways gatewayWatches
	pacer    kube.Pacer
	// surveyed holds, by key, the UIDs of RayServices whose Services are known to be in the cache.
	surveyed sync.Map
}

// Setup adds the RayService controller to a manager.
func Setup(ctx context.Context, mgr manager.Manager, pods *kube.PodIndex, ray *raywatch.Watcher, settings Settings) error {
	if err := gatewayv1.Install(mgr.GetScheme()); err != nil {
		return err
	}
	if err := addIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}
	r := &reconciler{client: kube.NewClient(mgr, "rayservice"), pods: pods, ray: ray, settings: settings}
	wakeOwner := handler.EnqueueRequestsFromMapFunc(r.concerned)
	built, err := builder.ControllerManagedBy(mgr).
		For(&rayv1.RayService{}).
		Watches(&rayv1.RayCluster{}, wakeOwner).
		Watches(&corev1.Pod{}, r.pacer.Handler(r.concerned)).
		Watches(&corev1.Service{}, wakeOwner).
		Watches(&corev1.Secret{}, wakeOwner).
		Watches(&discoveryv1.EndpointSlice{}, wakeOwner).
		WatchesRawSource(ray.ServiceSource()).
		WithOptions(r.client.ControllerOptions()).
		Build(kube.Reconciler(r.client, r.pass, r.forget))
	r.gateways.cache, r.gateways.controller, r.gateways.handler = mgr.GetCache(), built, wakeOwner
	return err
}

func (r *reconciler) pass(ctx context.Context, service *rayv1.RayService) (time.Time, error) {
	if rayv1.ManagedElsewhere(service.Spec.ManagedBy) {
		return time.Time{}, nil
	}
	// No cluster is made before a status names it. A finalizer without a status is the mark of a restore.
	if service.DeletionTimestamp == nil && meta.FindStatusCondition(service.Status.Conditions, rayv1.ConditionReady) != nil {
		if err := r.client.SetFinalizer(ctx, service, rayv1.FinalizerRayService, true); err != nil {
			return time.Time{}, err
		}
	}
	snapshot, err := r.observe(ctx, service)
	if err != nil {
		return time.Time{}, err
	}
	pods := 0
	for _, cluster := range snapshot.Clusters {
		pods += len(cluster.Pods)
	}
	r.pacer.SetPodCount(client.ObjectKeyFromObject(service), pods)
	outcome := Plan(service, snapshot, r.settings, time.Now())
	return outcome.WakeAt, r.act(ctx, service, outcome)
}

func (r *reconciler) forget(key client.ObjectKey) {
	r.ray.ForgetService(key)
	r.surveyed.Delete(key)
	r.pacer.Forget(key)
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
func (r *reconciler) concerned(ctx context.Context, object client.Object) []reconcile.Request {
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
		return r.mayAdopt(ctx, object)
	default:
		return nil
	}
	// A parent that is not in the cache yet wakes the RayService itself when it arrives.
	if r.client.Cache.Get(ctx, key, parent, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	if !isSlice && serviceOwning(parent) == nil {
		return nil
	}
	return r.concerned(ctx, parent)
}

// mayAdopt returns the RayService whose child an object without an owner may be.
func (r *reconciler) mayAdopt(ctx context.Context, object client.Object) []reconcile.Request {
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
	if r.client.Cache.Get(ctx, key, &cluster, client.UnsafeDisableDeepCopy) == nil && serviceOwning(&cluster) != nil {
		requests = append(requests, r.concerned(ctx, &cluster)...)
	}
	return requests
}
