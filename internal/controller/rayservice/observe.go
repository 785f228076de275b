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
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/restore"
)

func (r *reconciler) observe(ctx context.Context, service *rayv1.RayService) (*Snapshot, error) {
	snapshot := &Snapshot{Suffix: kube.RandomSuffix(), Endpoints: map[string][]types.UID{}}
	if service.DeletionTimestamp != nil {
		return snapshot, r.observeLiveClusters(ctx, service, snapshot)
	}
	for _, observe := range []func(context.Context, *rayv1.RayService, *Snapshot) error{
		r.observeClusters, r.observeOrphanedClusters, r.observeMembers, r.observeServices, r.survey,
		r.observeEndpoints, r.observeGateway,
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

func (r *reconciler) newCluster(cluster *rayv1.RayCluster) *Cluster {
	labelled := r.pods.Of(cluster.Namespace, cluster.Name)
	return &Cluster{
		RayCluster: cluster, Unreadable: kube.Readable(cluster),
		Pods: raypod.OwnedBy(labelled, cluster.UID), HasOrphans: restore.HasOrphanedPods(cluster, labelled),
	}
}

func (r *reconciler) observeClusters(ctx context.Context, service *rayv1.RayService, snapshot *Snapshot) error {
	var clusters rayv1.RayClusterList
	if err := r.client.Cache.List(ctx, &clusters, ownedBy(service)...); err != nil {
		return fmt.Errorf("list RayClusters: %w", err)
	}
	for i := range clusters.Items {
		snapshot.Clusters = append(snapshot.Clusters, r.newCluster(&clusters.Items[i]))
	}
	slices.SortFunc(snapshot.Clusters, func(a, b *Cluster) int { return cmp.Compare(a.Name, b.Name) })
	return nil
}

func (r *reconciler) observeOrphanedClusters(ctx context.Context, service *rayv1.RayService, snapshot *Snapshot) error {
	var clusters rayv1.RayClusterList
	orphans := client.MatchingFields{indexOwner: orphansOf(service.Name)}
	if err := r.client.Cache.List(ctx, &clusters, client.InNamespace(service.Namespace), orphans); err != nil {
		return fmt.Errorf("list RayClusters: %w", err)
	}
	for i := range clusters.Items {
		snapshot.Unowned = append(snapshot.Unowned, &clusters.Items[i])
	}
	return nil
}

// observeLiveClusters asks the API server, as the cache may not yet show that a cluster was orphaned.
func (r *reconciler) observeLiveClusters(ctx context.Context, service *rayv1.RayService, snapshot *Snapshot) error {
	var cached Snapshot
	if err := r.observeClusters(ctx, service, &cached); err != nil {
		return err
	}
	for _, cluster := range cached.Clusters {
		if err := r.addLiveCluster(ctx, service, cluster.Name, snapshot); err != nil {
			return err
		}
	}
	return nil
}

func (r *reconciler) addLiveCluster(ctx context.Context, service *rayv1.RayService, name string, snapshot *Snapshot) error {
	cluster, err := kube.Get[rayv1.RayCluster](ctx, r.client.Live, service.Namespace, name)
	if unreadable, ok := errors.AsType[*kube.UnreadableError](err); ok {
		cluster, _ = unreadable.Object.(*rayv1.RayCluster)
		err = nil
	}
	if cluster != nil && metav1.IsControlledBy(cluster, service) {
		snapshot.Clusters = append(snapshot.Clusters, r.newCluster(cluster))
	}
	return err
}

func (r *reconciler) observeMembers(ctx context.Context, service *rayv1.RayService, snapshot *Snapshot) error {
	members := []string{service.Status.ActiveServiceStatus.RayClusterName, service.Status.PendingServiceStatus.RayClusterName}
	for _, name := range members {
		// Too much follows from a cluster's loss to take a cache's word for it.
		if name != "" && snapshot.cluster(name) == nil {
			if err := r.addLiveCluster(ctx, service, name, snapshot); err != nil {
				return err
			}
		}
	}
	owner := client.ObjectKeyFromObject(service)
	for _, cluster := range snapshot.Clusters {
		isMember := slices.Contains(members, cluster.Name)
		if err := r.observeRecord(ctx, cluster, isMember, snapshot); err != nil {
			return err
		}
		cluster.Serve = r.ray.Serve(owner, cluster.UID)
		if head := cluster.head(); head != nil {
			cluster.Proxy = r.ray.Proxy(owner, head.UID)
		}
	}
	return nil
}

// observeRecord looks past the cache only for a member, whose Secret would be created next.
func (r *reconciler) observeRecord(ctx context.Context, cluster *Cluster, isMember bool, snapshot *Snapshot) error {
	name := manifest.ServeConfigSecretName(cluster.RayCluster)
	record, err := kube.Get[corev1.Secret](ctx, r.client.Cache, cluster.Namespace, name)
	if record == nil && err == nil && isMember {
		record, err = kube.Get[corev1.Secret](ctx, r.client.Live, cluster.Namespace, name)
	}
	if record != nil && metav1.IsControlledBy(record, cluster) {
		cluster.Record = record
	} else if record != nil {
		snapshot.Unowned = append(snapshot.Unowned, record)
	}
	return err
}

func (r *reconciler) observeServices(ctx context.Context, service *rayv1.RayService, snapshot *Snapshot) error {
	var services corev1.ServiceList
	if err := r.client.Cache.List(ctx, &services, ownedBy(service)...); err != nil {
		return fmt.Errorf("list Services: %w", err)
	}
	for i := range services.Items {
		snapshot.Services = append(snapshot.Services, &services.Items[i])
	}
	return observeServicesByName(ctx, r.client.Cache, service, snapshot)
}

// observeServicesByName adds the Services that have a child's name, whoever owns them.
func observeServicesByName(ctx context.Context, reader client.Reader, service *rayv1.RayService, snapshot *Snapshot) error {
	owners := map[string]metav1.Object{
		rayspec.StableHeadServiceName(service.Name): service, manifest.StableServeServiceName(service): service,
	}
	for _, cluster := range snapshot.Clusters {
		owners[manifest.BackendServiceName(cluster.Name)] = cluster
	}
	for _, name := range slices.Sorted(maps.Keys(owners)) {
		// An invalid spec may hold a name that cannot even be asked for.
		known := snapshot.service(name) != nil || snapshot.holderOf(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}}) != nil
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
func (r *reconciler) survey(ctx context.Context, service *rayv1.RayService, snapshot *Snapshot) error {
	key := client.ObjectKeyFromObject(service)
	if uid, _ := r.surveyed.Load(key); uid == service.UID || len(snapshot.Clusters) == 0 {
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
	if err := r.client.Live.List(ctx, &services, client.InNamespace(service.Namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return fmt.Errorf("list Services: %w", err)
	}
	cached := len(snapshot.Services) + len(snapshot.Unowned)
	for i := range services.Items {
		found := &services.Items[i]
		ours := metav1.IsControlledBy(found, service) ||
			slices.ContainsFunc(snapshot.Clusters, func(cluster *Cluster) bool { return metav1.IsControlledBy(found, cluster) })
		if ours && snapshot.service(found.Name) == nil {
			snapshot.Services = append(snapshot.Services, found)
		}
	}
	if err := observeServicesByName(ctx, r.client.Live, service, snapshot); err != nil {
		return err
	}
	if len(snapshot.Services)+len(snapshot.Unowned) == cached {
		r.surveyed.Store(key, service.UID)
	}
	return nil
}

func (r *reconciler) observeEndpoints(ctx context.Context, _ *rayv1.RayService, snapshot *Snapshot) error {
	for _, service := range snapshot.Services {
		var list discoveryv1.EndpointSliceList
		err := r.client.Cache.List(ctx, &list, client.InNamespace(service.Namespace),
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
func (r *reconciler) observeGateway(ctx context.Context, service *rayv1.RayService, snapshot *Snapshot) error {
	hasBackend := slices.ContainsFunc(snapshot.Services, func(s *corev1.Service) bool { return !metav1.IsControlledBy(s, service) })
	suspending := meta.IsStatusConditionTrue(service.Status.Conditions, rayv1.ConditionServiceSuspending)
	if !hasBackend && !suspending && !strategyOf(service, r.settings).incremental && !r.hasRoute(ctx, service) {
		return nil
	}
	installed, err := r.gateways.ensure(ctx)
	if snapshot.NoGatewayAPI = !installed; !installed {
		return err
	}
	if snapshot.Gateway, err = kube.Find[gatewayv1.Gateway](ctx, r.client, service.Namespace, manifest.GatewayName(service)); err != nil {
		return err
	}
	route, err := kube.Find[gatewayv1.HTTPRoute](ctx, r.client, service.Namespace, manifest.HTTPRouteName(service))
	if route != nil && metav1.IsControlledBy(route, service) {
		snapshot.Route = route
	} else if route != nil {
		snapshot.Unowned = append(snapshot.Unowned, route)
	}
	if gateway := snapshot.Gateway; gateway != nil && gateway.Labels[rayv1.LabelManaged] == labelTrue && !metav1.IsControlledBy(gateway, service) {
		snapshot.Unowned = append(snapshot.Unowned, gateway)
	}
	return err
}

// hasRoute asks only the cache, and that only once routes are watched.
func (r *reconciler) hasRoute(ctx context.Context, service *rayv1.RayService) bool {
	if !r.gateways.running.Load() {
		return false
	}
	route, _ := kube.Get[gatewayv1.HTTPRoute](ctx, r.client.Cache, service.Namespace, manifest.HTTPRouteName(service))
	return route != nil
}
