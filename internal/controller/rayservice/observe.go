package rayservice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/rayservice/plan"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// observe reads all that the planner needs beside the RayService.
func (c *controller) observe(ctx context.Context, service *rayv1.RayService) (plan.Snapshot, error) {
	snapshot := plan.Snapshot{Suffix: kube.RandomSuffix(), Endpoints: map[string][]types.UID{}}
	reads := []func(context.Context, *rayv1.RayService, *plan.Snapshot) error{c.readClusters}
	if service.DeletionTimestamp == nil {
		reads = append(reads, c.readServe, c.readServices, c.readUncachedServices, c.readEndpoints, c.readGateway)
	}
	for _, read := range reads {
		if err := read(ctx, service, &snapshot); err != nil {
			return snapshot, err
		}
	}
	return snapshot, nil
}

func ownedBy(namespace, ownerKey string) *client.ListOptions {
	return &client.ListOptions{Namespace: namespace, FieldSelector: fields.OneTermEqualSelector(indexOwner, ownerKey)}
}

func (c *controller) readClusters(ctx context.Context, service *rayv1.RayService, snapshot *plan.Snapshot) error {
	var owned, orphans rayv1.RayClusterList
	err := errors.Join(
		c.kube.Cache.List(ctx, &owned, ownedBy(service.Namespace, string(service.UID))),
		c.kube.Cache.List(ctx, &orphans, ownedBy(service.Namespace, orphanKey(service.Name))),
	)
	if err != nil {
		return fmt.Errorf("list RayClusters: %w", err)
	}
	slices.SortFunc(owned.Items, func(a, b rayv1.RayCluster) int { return cmp.Compare(a.Name, b.Name) })
	if service.DeletionTimestamp != nil {
		for _, cluster := range owned.Items { // The cache may not yet show that it was orphaned.
			err = errors.Join(err, c.addLiveCluster(ctx, service, cluster.Name, snapshot))
		}
		return err
	}
	for i := range owned.Items {
		c.addCluster(&owned.Items[i], snapshot)
	}
	for i := range orphans.Items {
		snapshot.Unowned = append(snapshot.Unowned, &orphans.Items[i])
	}
	for _, name := range plan.ClusterNames(service) {
		if snapshot.FindCluster(name) == nil { // Too much follows from a cluster's loss to trust the cache.
			err = errors.Join(err, c.addLiveCluster(ctx, service, name, snapshot))
		}
	}
	return err
}

func (c *controller) addCluster(cluster *rayv1.RayCluster, snapshot *plan.Snapshot) {
	observed := plan.NewCluster(cluster, c.pods.Of(cluster.Namespace, cluster.Name))
	observed.Unreadable = kube.DecodeError(cluster)
	snapshot.Clusters = append(snapshot.Clusters, observed)
}

// addLiveCluster asks the API server for a cluster, and adds it if the RayService owns it.
func (c *controller) addLiveCluster(
	ctx context.Context, service *rayv1.RayService, name string, snapshot *plan.Snapshot,
) error {
	cluster, err := kube.Get[rayv1.RayCluster](ctx, c.kube.Live, service.Namespace, name)
	if unreadable, ok := errors.AsType[*kube.UnreadableError](err); ok {
		cluster, err = unreadable.Object.(*rayv1.RayCluster), nil
	}
	if cluster != nil && metav1.IsControlledBy(cluster, service) {
		c.addCluster(cluster, snapshot)
	}
	return err
}

// readServe adds to each cluster its Serve config Secret, and Ray's latest answers.
func (c *controller) readServe(ctx context.Context, service *rayv1.RayService, snapshot *plan.Snapshot) error {
	key := client.ObjectKeyFromObject(service)
	for _, cluster := range snapshot.Clusters {
		name := manifest.ServeConfigSecretName(cluster.RayCluster)
		secret, err := kube.Get[corev1.Secret](ctx, c.kube.Cache, cluster.Namespace, name)
		// A missing Secret of the active or the pending cluster would be created next, so make sure.
		if secret == nil && err == nil && slices.Contains(plan.ClusterNames(service), cluster.Name) {
			secret, err = kube.Get[corev1.Secret](ctx, c.kube.Live, cluster.Namespace, name)
		}
		if err != nil {
			return err
		}
		cluster.ConfigSecret, cluster.Serve = splitByOwner(secret, cluster, snapshot), c.ray.Serve(key, cluster.UID)
		if head := cluster.Head(); head != nil {
			cluster.Proxy = c.ray.Proxy(key, head.UID)
		}
	}
	return nil
}

// splitByOwner returns a child that its owner controls. Any other it moves to the snapshot's Unowned.
func splitByOwner[T any, P interface {
	*T
	client.Object
}](child P, owner metav1.Object, snapshot *plan.Snapshot) P {
	if child == nil || metav1.IsControlledBy(child, owner) {
		return child
	}
	snapshot.Unowned = append(snapshot.Unowned, child)
	return nil
}

func (c *controller) readServices(ctx context.Context, service *rayv1.RayService, snapshot *plan.Snapshot) error {
	var services corev1.ServiceList
	if err := c.kube.Cache.List(ctx, &services, ownedBy(service.Namespace, string(service.UID))); err != nil {
		return fmt.Errorf("list Services: %w", err)
	}
	for i := range services.Items {
		snapshot.Services = append(snapshot.Services, &services.Items[i])
	}
	return addServicesByName(ctx, c.kube.Cache, service, snapshot)
}

// addServicesByName adds the Services that have a child's name, whoever owns them.
func addServicesByName(ctx context.Context, from client.Reader, service *rayv1.RayService, to *plan.Snapshot) error {
	owners := map[string]metav1.Object{
		rayspec.StableHeadServiceName(service.Name): service,
		manifest.StableServeServiceName(service):    service,
	}
	for _, cluster := range to.Clusters {
		owners[manifest.BackendServiceName(cluster.Name)] = cluster
	}
	for _, name := range slices.Sorted(maps.Keys(owners)) {
		unowned := to.FindUnowned(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}})
		// An invalid spec may hold a name that cannot even be asked for.
		if to.FindService(name) != nil || unowned != nil || len(validation.IsDNS1123Label(name)) > 0 {
			continue
		}
		found, err := kube.Get[corev1.Service](ctx, from, service.Namespace, name)
		if err != nil {
			return err
		}
		found = splitByOwner(found, owners[name], to)
		if found != nil {
			to.Services = append(to.Services, found)
		}
	}
	return nil
}

// readUncachedServices adds the Services that the cache hides: those that KubeRay made, until they are
// labelled, and a user's that has a child's name. It asks the API server until it has once found none.
func (c *controller) readUncachedServices(
	ctx context.Context, service *rayv1.RayService, snapshot *plan.Snapshot,
) error {
	key := client.ObjectKeyFromObject(service)
	if uid, _ := c.servicesCached.Load(key); uid == service.UID || len(snapshot.Clusters) == 0 {
		return nil
	}
	origins, owners := []string{service.Name}, []types.UID{service.UID}
	for _, cluster := range snapshot.Clusters {
		origins, owners = append(origins, cluster.Name), append(owners, cluster.UID)
	}
	selector, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{
		MatchLabels: map[string]string{rayv1.LabelOriginatedKind: rayv1.KindRayService},
		MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: rayv1.LabelOriginatedName, Operator: metav1.LabelSelectorOpIn, Values: origins},
		},
	})
	if err != nil {
		return err
	}
	var services corev1.ServiceList
	err = c.kube.Live.List(ctx, &services, &client.ListOptions{Namespace: service.Namespace, LabelSelector: selector})
	if err != nil {
		return fmt.Errorf("list Services: %w", err)
	}
	cached := len(snapshot.Services) + len(snapshot.Unowned)
	for _, found := range services.Items {
		owner := metav1.GetControllerOfNoCopy(&found)
		if owner != nil && slices.Contains(owners, owner.UID) && snapshot.FindService(found.Name) == nil {
			snapshot.Services = append(snapshot.Services, &found)
		}
	}
	err = addServicesByName(ctx, c.kube.Live, service, snapshot)
	if err == nil && len(snapshot.Services)+len(snapshot.Unowned) == cached {
		c.servicesCached.Store(key, service.UID)
	}
	return err
}

func (c *controller) readEndpoints(ctx context.Context, _ *rayv1.RayService, snapshot *plan.Snapshot) error {
	for _, service := range snapshot.Services {
		var list discoveryv1.EndpointSliceList
		err := c.kube.Cache.List(ctx, &list, client.InNamespace(service.Namespace),
			client.MatchingFields{indexService: service.Name}, client.UnsafeDisableDeepCopy)
		if err != nil {
			return fmt.Errorf("list EndpointSlices: %w", err)
		}
		for _, slice := range list.Items {
			for _, endpoint := range slice.Endpoints {
				if endpoint.TargetRef != nil && ptr.Deref(endpoint.Conditions.Ready, true) {
					snapshot.Endpoints[service.Name] = append(snapshot.Endpoints[service.Name], endpoint.TargetRef.UID)
				}
			}
		}
	}
	return nil
}

// readGateway looks only if the service has a route, or has had one, which a backend Service shows.
func (c *controller) readGateway(ctx context.Context, service *rayv1.RayService, snapshot *plan.Snapshot) error {
	isBackend := func(child *corev1.Service) bool { return !metav1.IsControlledBy(child, service) }
	suspending := meta.IsStatusConditionTrue(service.Status.Conditions, rayv1.ConditionServiceSuspending)
	if !suspending && !slices.ContainsFunc(snapshot.Services, isBackend) &&
		!plan.Incremental(service, c.settings) && !c.hasCachedRoute(ctx, service) {
		return nil
	}
	for _, watch := range []*kube.LazyWatch{c.gateways, c.routes} {
		if err := watch.Start(ctx, service.Namespace); meta.IsNoMatchError(err) {
			snapshot.NoGatewayAPI = true
			return nil
		} else if err != nil {
			return err
		}
	}
	gateway, gatewayErr := kube.GetCachedOrLive[gatewayv1.Gateway](
		ctx, c.kube, service.Namespace, manifest.GatewayName(service))
	route, routeErr := kube.GetCachedOrLive[gatewayv1.HTTPRoute](
		ctx, c.kube, service.Namespace, manifest.HTTPRouteName(service))
	snapshot.Gateway, snapshot.Route = gateway, splitByOwner(route, service, snapshot)
	// A Gateway without our label is the user's, and is used as it is.
	if gateway != nil && gateway.Labels[rayv1.LabelManaged] == "true" && !metav1.IsControlledBy(gateway, service) {
		snapshot.Unowned = append(snapshot.Unowned, gateway)
	}
	return errors.Join(gatewayErr, routeErr)
}

func (c *controller) hasCachedRoute(ctx context.Context, service *rayv1.RayService) bool {
	key := client.ObjectKey{Namespace: service.Namespace, Name: manifest.HTTPRouteName(service)}
	return c.routes.Started() && c.kube.Cache.Get(ctx, key, &gatewayv1.HTTPRoute{}) == nil
}
