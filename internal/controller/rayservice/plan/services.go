package plan

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// tendFronts points what clients call at the clusters that the status names. A front that the
// strategy no longer needs may still have clients, so it follows along until someone deletes it.
func (p *pass) tendFronts() {
	tended := map[string]bool{}
	for _, desired := range p.desiredServices() {
		tended[desired.Name] = true
		if holder := p.HolderOf(desired); holder != nil {
			p.reportCollision(holder)
		} else if writes, err := dependent.Sync(p.Snapshot.Service(desired.Name), desired); err == nil {
			for _, write := range writes {
				if write.Deletes() && write.Why == "" {
					write.Why = "it cannot be changed in place, and is created again"
				}
				p.write(write)
			}
		}
	}
	current := manifest.StableServeServiceName(p.service)
	replaced := tended[current] && len(p.Endpoints[current]) > 0
	for _, service := range p.Services {
		switch {
		case tended[service.Name] || service.DeletionTimestamp != nil:
		case p.isServeFront(service) && replaced:
			p.write(change.DeleteUnchanged(service).Because("the serve Service is now named " + current))
		case p.isServeFront(service) && p.mainMember().cluster != nil && !selects(service, p.mainMember().name()):
			repointed := service.DeepCopy()
			repointed.Spec.Selector = manifest.ServeSelector(p.mainMember().cluster.RayCluster)
			p.write(change.Update(service, repointed))
		default:
			p.keepInView(service)
		}
	}
	p.tendGateway()
	p.tendRoute()
}

func (p *pass) desiredServices() []*corev1.Service {
	var services []*corev1.Service
	if p.wantsRoute() || p.Route != nil {
		for _, m := range p.members() {
			// A cluster that makes a serve Service of its own has taken the name, and that one will do.
			if manifest.ClusterServeService(m.cluster.RayCluster) == nil {
				services = append(services, manifest.BackendService(m.cluster.RayCluster))
			}
		}
	}
	if p.active.cluster == nil {
		return services
	}
	services = append(services, p.headFront())
	// Under an invalid spec the serve Service is only repointed.
	if main := p.mainMember(); p.invalid == nil && main.cluster != nil && (!p.wantsRoute() || len(p.serveFronts()) > 0) {
		if service := manifest.StableServeService(p.service, main.cluster.RayCluster); len(service.Spec.Ports) > 0 {
			services = append(services, service)
		}
	}
	return services
}

func (p *pass) headFront() *corev1.Service {
	cluster := p.active.cluster
	return manifest.StableHeadService(rayv1.KindRayService, p.service, cluster.RayCluster, cluster.Head(), p.settings.Manifest)
}

// keepInView gives a child that KubeRay made the label that brings it into the cache.
func (p *pass) keepInView(child change.Object) {
	if child.GetLabels()[rayv1.LabelManaged] == labelTrue {
		return
	}
	labelled, labels := change.Copy(child), map[string]string{}
	maps.Copy(labels, child.GetLabels())
	labels[rayv1.LabelManaged] = labelTrue
	labelled.SetLabels(labels)
	p.write(change.Patch(child, labelled))
}

// mainMember is the cluster for a front that cannot split traffic.
func (p *pass) mainMember() *member {
	if p.share(p.pending) > p.share(p.active) {
		return p.pending
	}
	return p.active
}

func (p *pass) owns(child metav1.Object) bool { return metav1.IsControlledBy(child, p.service) }

func (p *pass) isServeFront(service *corev1.Service) bool {
	return p.owns(service) && service.Name != rayspec.StableHeadServiceName(p.service.Name)
}

func (p *pass) serveFronts() []*corev1.Service {
	return slices.DeleteFunc(slices.Clone(p.Services), func(service *corev1.Service) bool { return !p.isServeFront(service) })
}

func selects(service *corev1.Service, cluster string) bool {
	return service.Spec.Selector[rayv1.LabelCluster] == cluster
}

// switchedByKubeRay reports a switch that KubeRay made, and was stopped before it could record.
func (p *pass) switchedByKubeRay() bool {
	m := p.pending
	return !p.stepwise() && m.hasEndpoint() && m.cluster.ConfigSecret == nil &&
		slices.ContainsFunc(p.serveFronts(), func(service *corev1.Service) bool { return selects(service, m.name()) })
}

// takesTraffic reports whether a Service or the route, as last seen, sends anything to a cluster.
func (p *pass) takesTraffic(cluster string) bool {
	leads := func(service *corev1.Service) bool { return p.owns(service) && selects(service, cluster) }
	weighs := func(backend manifest.Backend) bool {
		return backend.Service == manifest.BackendServiceName(cluster) && backend.Weight > 0
	}
	return slices.ContainsFunc(p.Services, leads) || slices.ContainsFunc(manifest.RouteBackends(p.service, p.Route), weighs)
}

// frontsFollow reports whether requests are seen to go where the status says.
func (p *pass) frontsFollow() bool {
	for _, service := range p.serveFronts() {
		if !selects(service, p.mainMember().name()) {
			return false
		}
	}
	if p.Route == nil {
		return !p.wantsRoute()
	}
	return p.routeFollows()
}
