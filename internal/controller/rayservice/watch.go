package rayservice

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

const (
	// indexOwner lists a child under its RayService's UID, or an orphan under its origin's orphanKey.
	indexOwner = "rayservice.owner"
	// indexService lists an EndpointSlice under its Service's name.
	indexService = "rayservice.service"
)

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		indexer.IndexField(ctx, &rayv1.RayCluster{}, indexOwner, ownerKeys),
		indexer.IndexField(ctx, &corev1.Service{}, indexOwner, ownerKeys),
		indexer.IndexField(ctx, &discoveryv1.EndpointSlice{}, indexService, func(slice client.Object) []string {
			return []string{slice.GetLabels()[discoveryv1.LabelServiceName]}
		}),
	)
}

func ownerKeys(object client.Object) []string {
	switch owner, origin := metav1.GetControllerOfNoCopy(object), originOfOrphan(object); {
	case isRayService(owner):
		return []string{string(owner.UID)}
	case origin != "":
		return []string{orphanKey(origin)}
	}
	return nil
}

func orphanKey(origin string) string { return "orphans/" + origin }

func isRayService(owner *metav1.OwnerReference) bool {
	return owner != nil && owner.Kind == rayv1.KindRayService
}

// originOfOrphan returns the RayService, or its cluster, that an object without an owner says it came from.
func originOfOrphan(object client.Object) string {
	labels := object.GetLabels()
	if len(object.GetOwnerReferences()) > 0 || labels[rayv1.LabelOriginatedKind] != rayv1.KindRayService {
		return ""
	}
	return labels[rayv1.LabelOriginatedName]
}

func (c *controller) addWatches(b *builder.Builder) *builder.Builder {
	wakeOwner := handler.EnqueueRequestsFromMapFunc(c.ownersOf)
	return b.For(&rayv1.RayService{}).
		Watches(&rayv1.RayCluster{}, wakeOwner).
		Watches(&corev1.Pod{}, c.pacer.Handler(c.ownersOf)).
		Watches(&corev1.Service{}, wakeOwner).
		Watches(&corev1.Secret{}, wakeOwner).
		Watches(&discoveryv1.EndpointSlice{}, handler.EnqueueRequestsFromMapFunc(c.ownersOfSlice))
}

// ownersOf follows a child's owners up to a RayService. A pod or a Secret leads to its cluster.
func (c *controller) ownersOf(ctx context.Context, object client.Object) []reconcile.Request {
	switch owner := metav1.GetControllerOfNoCopy(object); {
	case owner == nil:
		return c.possibleOwnersOf(ctx, object)
	case owner.Kind == rayv1.KindRayService:
		return requestFor(object.GetNamespace(), owner.Name)
	case owner.Kind == rayv1.KindRayCluster:
		return c.ownerOfCluster(ctx, object.GetNamespace(), owner.Name)
	}
	return nil
}

// ownersOfSlice returns the owners of an EndpointSlice's Service.
func (c *controller) ownersOfSlice(ctx context.Context, slice client.Object) []reconcile.Request {
	var service corev1.Service
	key := client.ObjectKey{Namespace: slice.GetNamespace(), Name: slice.GetLabels()[discoveryv1.LabelServiceName]}
	if c.kube.Cache.Get(ctx, key, &service, client.UnsafeDisableDeepCopy) != nil {
		return nil // A Service that is not in the cache yet wakes the RayService itself when it arrives.
	}
	return c.ownersOf(ctx, &service)
}

func (c *controller) ownerOfCluster(ctx context.Context, namespace, name string) []reconcile.Request {
	var cluster rayv1.RayCluster
	key := client.ObjectKey{Namespace: namespace, Name: name}
	err := c.kube.Cache.Get(ctx, key, &cluster, client.UnsafeDisableDeepCopy)
	if owner := metav1.GetControllerOfNoCopy(&cluster); err == nil && isRayService(owner) {
		return requestFor(namespace, owner.Name)
	}
	return nil
}

// possibleOwnersOf returns the RayServices that may want to adopt an orphan.
func (c *controller) possibleOwnersOf(ctx context.Context, orphan client.Object) []reconcile.Request {
	name := originOfOrphan(orphan)
	switch orphan.(type) {
	case *corev1.Secret:
		name = orphan.GetLabels()[rayv1.LabelCluster]
	case *gatewayv1.Gateway, *gatewayv1.HTTPRoute:
		name = orphan.GetName()[:max(strings.LastIndex(orphan.GetName(), "-"), 0)]
	}
	if name == "" {
		return nil
	}
	// A Secret or a backend Service is named after its cluster.
	return append(requestFor(orphan.GetNamespace(), name), c.ownerOfCluster(ctx, orphan.GetNamespace(), name)...)
}

func requestFor(namespace, name string) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}}
}
