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
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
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

func (c *controller) observe(ctx context.Context, service *rayv1.RayService) (*plan.Snapshot, error) {
	snapshot := &plan.Snapshot{Suffix: kube.RandomSuffix(), Endpoints: map[string][]types.UID{}}
	if service.DeletionTimestamp != nil {
		return snapshot, c.observeLiveClusters(ctx, service, snapshot)
	}
	for _, observe := range []func(context.Context, *rayv1.RayService, *plan.Snapshot) error{
		c.observeClusters, c.observeOrphanedClusters, c.observeMembers, c.observeServices, c.survey,
		c.observeEndpoints, c.observeGateway,
	} {
		if err := observe(ctx, service, snapshot); err != nil {
			return nil, err
		}
	}
	return snapshot, nil
}

func ownedBy(service *rayv1.RayService) []client.ListOption {
	return []client.ListOption{client.InNamespace(service.Namespace), client.MatchingFields{indexOwner: string(service.UID)}}
}

func (c *controller) newCluster(cluster *rayv1.RayCluster) *plan.Cluster {
	observed := plan.NewCluster(cluster, c.pods.Of(cluster.Namespace, cluster.Name))
	observed.Unreadable = kube.Readable(cluster)
	return observed
}

func (c *controller) observeClusters(ctx context.Context, service *rayv1.RayService, snapshot *plan.Snapshot) error {
	var clusters rayv1.RayClusterList
	if err := c.kube.Cache.List(ctx, &clusters, ownedBy(service)...); err != nil {
		return fmt.Errorf("list RayClusters: %w", err)
	}
	for i := range clusters.Items {
		snapshot.Clusters = append(snapshot.Clusters, c.newCluster(&clusters.Items[i]))
	}
	slices.SortFunc(snapshot.Clusters, func(a, b *plan.Cluster) int { return cmp.Compare(a.Name, b.Name) })
	return nil
}

func (c *controller) observeOrphanedClusters(ctx context.Context, service *rayv1.RayService, snapshot *plan.Snapshot) error {
	var clusters rayv1.RayClusterList
	orphans := client.MatchingFields{indexOwner: orphansOf(service.Name)}
	if err := c.kube.Cache.List(ctx, &clusters, client.InNamespace(service.Namespace), orphans); err != nil {
		return fmt.Errorf("list RayClusters: %w", err)
	}
	for i := range clusters.Items {
		snapshot.Unowned = append(snapshot.Unowned, &clusters.Items[i])
	}
	return nil
}

// observeLiveClusters asks the API server, as the cache may not yet show that a cluster was orphaned.
func (c *controller) observeLiveClusters(ctx context.Context, service *rayv1.RayService, snapshot *plan.Snapshot) error {
	var cached plan.Snapshot
	if err := c.observeClusters(ctx, service, &cached); err != nil {
		return err
	}
	for _, cluster := range cached.Clusters {
		if err := c.addLiveCluster(ctx, service, cluster.Name, snapshot); err != nil {
			return err
		}
	}
	return nil
}

func (c *controller) addLiveCluster(ctx context.Context, service *rayv1.RayService, name string, snapshot *plan.Snapshot) error {
	cluster, err := kube.Get[rayv1.RayCluster](ctx, c.kube.Live, service.Namespace, name)
	if unreadable, ok := errors.AsType[*kube.UnreadableError](err); ok {
		cluster, _ = unreadable.Object.(*rayv1.RayCluster)
		err = nil
	}
	if cluster != nil && metav1.IsControlledBy(cluster, service) {
		snapshot.Clusters = append(snapshot.Clusters, c.newCluster(cluster))
	}
	return err
}

func (c *controller) observeMembers(ctx context.Context, service *rayv1.RayService, snapshot *plan.Snapshot) error {
	members := []string{service.Status.ActiveServiceStatus.RayClusterName, service.Status.PendingServiceStatus.RayClusterName}
	for _, name := range members {
		// Too much follows from a cluster's loss to take a cache's word for it.
		if name != "" && snapshot.Cluster(name) == nil {
			if err := c.addLiveCluster(ctx, service, name, snapshot); err != nil {
				return err
			}
		}
	}
	owner := client.ObjectKeyFromObject(service)
	for _, cluster := range snapshot.Clusters {
		isMember := slices.Contains(members, cluster.Name)
		if err := c.observeRecord(ctx, cluster, isMember, snapshot); err != nil {
			return err
		}
		cluster.Serve = c.ray.Serve(owner, cluster.UID)
		if head := cluster.Head(); head != nil {
			cluster.Proxy = c.ray.Proxy(owner, head.UID)
		}
	}
	return nil
}

// observeRecord looks past the cache only for a member, whose Secret would be created next.
func (c *controller) observeRecord(ctx context.Context, cluster *plan.Cluster, isMember bool, snapshot *plan.Snapshot) error {
	name := manifest.ServeConfigSecretName(cluster.RayCluster)
	record, err := kube.Get[corev1.Secret](ctx, c.kube.Cache, cluster.Namespace, name)
	if record == nil && err == nil && isMember {
		record, err = kube.Get[corev1.Secret](ctx, c.kube.Live, cluster.Namespace, name)
	}
	if record != nil && metav1.IsControlledBy(record, cluster) {
		cluster.ConfigSecret = record
	} else if record != nil {
		snapshot.Unowned = append(snapshot.Unowned, record)
	}
	return err
}

func (c *controller) observeServices(ctx context.Context, service *rayv1.RayService, snapshot *plan.Snapshot) error {
	var services corev1.ServiceList
	if err := c.kube.Cache.List(ctx, &services, ownedBy(service)...); err != nil {
		return fmt.Errorf("list Services: %w", err)
	}
	for i := range services.Items {
		snapshot.Services = append(snapshot.Services, &services.Items[i])
	}
	return observeServicesByName(ctx, c.kube.Cache, service, snapshot)
}

// observeServicesByName adds the Services that have a child's name, whoever owns them.
func observeServicesByName(ctx context.Context, reader client.Reader, service *rayv1.RayService, snapshot *plan.Snapshot) error {
	owners := map[string]metav1.Object{
		rayspec.StableHeadServiceName(service.Name): service, manifest.StableServeServiceName(service): service,
	}
	for _, cluster := range snapshot.Clusters {
		owners[manifest.BackendServiceName(cluster.Name)] = cluster
	}
	for _, name := range slices.Sorted(maps.Keys(owners)) {
		// An invalid spec may hold a name that cannot even be asked for.
		known := snapshot.Service(name) != nil || snapshot.HolderOf(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}}) != nil
		if known || len(validation.IsDNS1123Label(name)) > 0 {
			continue
		}
		switch found, err := kube.Get[corev1.Service](ctx, reader, service.Namespace, name); {
		case err != nil:
			return err
		case found == nil:
		case metav1.IsControlledBy(found, owners[name]):
			snapshot.Services = append(snapshot.Services, found)
		default:
			snapshot.Unowned = append(snapshot.Unowned, found)
		}
	}
	return nil
}

// survey adds the Services that the cache hides: those that KubeRay made, until they are labelled, and
// a user's that has a child's name. It asks the API server until it has once found none.
func (c *controller) survey(ctx context.Context, service *rayv1.RayService, snapshot *plan.Snapshot) error {
	key := client.ObjectKeyFromObject(service)
	if uid, _ := c.servicesCached.Load(key); uid == service.UID || len(snapshot.Clusters) == 0 {
		return nil
	}
	origins := []string{service.Name}
	for _, cluster := range snapshot.Clusters {
		origins = append(origins, cluster.Name)
	}
	fromUs, err := labels.NewRequirement(rayv1.LabelOriginatedName, selection.In, origins)
	if err != nil {
		return err
	}
	var services corev1.ServiceList
	selector := labels.SelectorFromSet(labels.Set{rayv1.LabelOriginatedKind: rayv1.KindRayService}).Add(*fromUs)
	if err := c.kube.Live.List(ctx, &services, client.InNamespace(service.Namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return fmt.Errorf("list Services: %w", err)
	}
	cached := len(snapshot.Services) + len(snapshot.Unowned)
	for i := range services.Items {
		found := &services.Items[i]
		ours := metav1.IsControlledBy(found, service) ||
			slices.ContainsFunc(snapshot.Clusters, func(cluster *plan.Cluster) bool { return metav1.IsControlledBy(found, cluster) })
		if ours && snapshot.Service(found.Name) == nil {
			snapshot.Services = append(snapshot.Services, found)
		}
	}
	if err := observeServicesByName(ctx, c.kube.Live, service, snapshot); err != nil {
		return err
	}
	if len(snapshot.Services)+len(snapshot.Unowned) == cached {
		c.servicesCached.Store(key, service.UID)
	}
	return nil
}

func (c *controller) observeEndpoints(ctx context.Context, _ *rayv1.RayService, snapshot *plan.Snapshot) error {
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

// observeGateway looks only if the service has or has had a route, of which a backend is the trace.
func (c *controller) observeGateway(ctx context.Context, service *rayv1.RayService, snapshot *plan.Snapshot) error {
	hasBackend := slices.ContainsFunc(snapshot.Services, func(s *corev1.Service) bool { return !metav1.IsControlledBy(s, service) })
	suspending := meta.IsStatusConditionTrue(service.Status.Conditions, rayv1.ConditionServiceSuspending)
	if !hasBackend && !suspending && !plan.Incremental(service, c.settings) && !c.hasRoute(ctx, service) {
		return nil
	}
	installed, err := c.gateways.ensure(ctx)
	if snapshot.NoGatewayAPI = !installed; !installed {
		return err
	}
	if snapshot.Gateway, err = kube.Find[gatewayv1.Gateway](ctx, c.kube, service.Namespace, manifest.GatewayName(service)); err != nil {
		return err
	}
	route, err := kube.Find[gatewayv1.HTTPRoute](ctx, c.kube, service.Namespace, manifest.HTTPRouteName(service))
	if route != nil && metav1.IsControlledBy(route, service) {
		snapshot.Route = route
	} else if route != nil {
		snapshot.Unowned = append(snapshot.Unowned, route)
	}
	if gateway := snapshot.Gateway; gateway != nil && gateway.Labels[rayv1.LabelManaged] == "true" && !metav1.IsControlledBy(gateway, service) {
		snapshot.Unowned = append(snapshot.Unowned, gateway)
	}
	return err
}

// hasRoute asks only the cache, and that only once routes are watched.
func (c *controller) hasRoute(ctx context.Context, service *rayv1.RayService) bool {
	if !c.gateways.running.Load() {
		return false
	}
	route, _ := kube.Get[gatewayv1.HTTPRoute](ctx, c.kube.Cache, service.Namespace, manifest.HTTPRouteName(service))
	return route != nil
}
