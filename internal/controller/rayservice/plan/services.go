package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// planServices points the Services at the clusters in the status. One that the strategy no longer needs
// may still have clients, so it is kept up to date until someone deletes it.
func (in *inputs) planServices(r rollout) (s step) {
	desired := sets.New[string]()
	for _, service := range in.desiredServices(r) {
		desired.Insert(service.Name)
		s.add(in.unlessNameTaken(service, in.planService(service)))
	}
	current, main := manifest.StableServeServiceName(in.service), r.mainMember()
	currentServes := desired.Has(current) && len(in.Endpoints[current]) > 0
	for _, service := range in.Services {
		switch {
		case desired.Has(service.Name) || service.DeletionTimestamp != nil:
		case in.isServeService(service) && currentServes:
			s.add(writeStep(change.DeleteUnchanged(service).Because("the serve Service is now named " + current)))
		case in.isServeService(service) && main.cluster != nil && !selects(service, main.name()):
			repointed := service.DeepCopy()
			repointed.Spec.Selector = manifest.ServeSelector(main.cluster.RayCluster)
			s.add(writeStep(change.Update(service, repointed)))
		default:
			s.add(planManagedLabel(service))
		}
	}
	return s
}

func (in *inputs) planService(desired *corev1.Service) (s step) {
	// The only error is for a Service of this name that another of our owners has, and that one stays.
	writes, _ := dependent.Sync(in.FindService(desired.Name), desired)
	for _, write := range writes {
		s.add(writeStep(write))
	}
	return s
}

func (in *inputs) desiredServices(r rollout) (services []*corev1.Service) {
	for _, m := range r.existing() {
		// A cluster that makes a serve Service of its own has taken the name, and that one will do.
		if in.usesRoute(r) && manifest.ClusterServeService(m.cluster.RayCluster) == nil {
			services = append(services, manifest.BackendService(m.cluster.RayCluster))
		}
	}
	active, main := r.active.cluster, r.mainMember().cluster
	if active == nil {
		return services
	}
	head := manifest.StableHeadService(rayv1.KindRayService, in.service, active.RayCluster, active.Head(),
		in.settings.Manifest)
	services = append(services, head)
	// Under an invalid spec the serve Service is only repointed.
	if in.specErrors == nil && main != nil && (!in.wantsRoute(r) || len(in.serveServices()) > 0) {
		if serve := manifest.StableServeService(in.service, main.RayCluster); len(serve.Spec.Ports) > 0 {
			services = append(services, serve)
		}
	}
	return services
}

// planManagedLabel gives a child that KubeRay made the label that brings it into the cache.
func planManagedLabel(child change.Object) step {
	if child.GetLabels()[rayv1.LabelManaged] == labelTrue {
		return step{}
	}
	return writeStep(labelPatch(child, rayv1.LabelManaged, labelTrue))
}

func labelPatch(object change.Object, name, value string) change.Write {
	labelled := change.Copy(object)
	labelled.SetLabels(manifest.Overlay(object.GetLabels(), map[string]string{name: value}))
	return change.UpdateUnlocked(object, labelled)
}

// mainMember is the one that gets most requests. A Service, which cannot split traffic, selects its cluster.
func (r rollout) mainMember() member {
	if r.weight(r.pending) > r.weight(r.active) {
		return r.pending
	}
	return r.active
}

func (in *inputs) isServeService(service *corev1.Service) bool {
	return in.owns(service) && service.Name != rayspec.StableHeadServiceName(in.service.Name)
}

// serveServices returns the Services that clients call. There are two while one is being renamed.
func (in *inputs) serveServices() []*corev1.Service {
	return slices.DeleteFunc(slices.Clone(in.Services), func(s *corev1.Service) bool { return !in.isServeService(s) })
}

func selects(service *corev1.Service, cluster string) bool {
	return service.Spec.Selector[rayv1.LabelCluster] == cluster
}

// switchedByKubeRay reports that KubeRay sent the traffic to the pending cluster, and was stopped before
// it could say so in the status.
func (in *inputs) switchedByKubeRay(r rollout) bool {
	selectsPending := func(service *corev1.Service) bool { return selects(service, r.pending.name()) }
	return !r.splitsTraffic() && r.pending.hasEndpoint() && r.pending.cluster.ConfigSecret == nil &&
		slices.ContainsFunc(in.serveServices(), selectsPending)
}

// takesTraffic reports whether a Service or the route, as last seen, sends anything to a cluster.
func (in *inputs) takesTraffic(cluster string) bool {
	selectsIt := func(service *corev1.Service) bool { return in.owns(service) && selects(service, cluster) }
	routesToIt := func(backend manifest.Backend) bool {
		return backend.Service == manifest.BackendServiceName(cluster) && backend.Weight > 0
	}
	return slices.ContainsFunc(in.Services, selectsIt) ||
		slices.ContainsFunc(manifest.RouteBackends(in.service, in.Route), routesToIt)
}

// routingInSync reports whether the Services and the route, as last seen, send requests where the status says.
func (in *inputs) routingInSync(r rollout) bool {
	outdated := func(service *corev1.Service) bool { return !selects(service, r.mainMember().name()) }
	return !slices.ContainsFunc(in.serveServices(), outdated) && (!in.usesRoute(r) || in.routeInSync(r))
}
