package manifest

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// Backend is one cluster's share of an HTTPRoute.
type Backend struct {
	Service      string
	Port, Weight int32
}

// GatewayName names the Gateway of a RayService with incremental upgrades.
func GatewayName(service *rayv1.RayService) string { return service.Name + "-gateway" }

// HTTPRouteName names the route from that Gateway to the service's clusters.
func HTTPRouteName(service *rayv1.RayService) string { return service.Name + "-httproute" }

// Gateway returns a Gateway that listens for HTTP on port 80.
func Gateway(service *rayv1.RayService, class gatewayv1.ObjectName) *gatewayv1.Gateway {
	return &gatewayv1.Gateway{
		ObjectMeta: childOfService(service, GatewayName(service), map[string]string{rayv1.LabelManaged: "true"}),
		Spec: gatewayv1.GatewaySpec{
			GatewayClassName: class,
			Listeners:        []gatewayv1.Listener{{Name: "http", Protocol: gatewayv1.HTTPProtocolType, Port: 80}},
		},
	}
}

// HTTPRoute returns the live route, or a new one if live is nil, with these backends in every rule
// that leads to the service's clusters. Whatever else a user has put in the route stays.
func HTTPRoute(service *rayv1.RayService, live *gatewayv1.HTTPRoute, backends []Backend) *gatewayv1.HTTPRoute {
	route := live.DeepCopy()
	if route == nil {
		route = &gatewayv1.HTTPRoute{ObjectMeta: childOfService(service, HTTPRouteName(service), nil)}
	}
	route.Labels = Overlay(route.Labels, map[string]string{rayv1.LabelManaged: "true"})

	spec, namespace := &route.Spec, new(gatewayv1.Namespace(service.Namespace))
	isParent := func(ref gatewayv1.ParentReference) bool { return IsOwnGateway(service, ref) }
	if !slices.ContainsFunc(spec.ParentRefs, isParent) {
		spec.ParentRefs = append(spec.ParentRefs, gatewayv1.ParentReference{
			Name:      gatewayv1.ObjectName(GatewayName(service)),
			Namespace: namespace,
		})
	}
	isOwn, found := ownBackend(service), false
	for i := range spec.Rules {
		refs := spec.Rules[i].BackendRefs
		if first := slices.IndexFunc(refs, isOwn); first >= 0 {
			own := backendRefs(refs[first], backends)
			spec.Rules[i].BackendRefs, found = slices.Concat(own, slices.DeleteFunc(refs, isOwn)), true
		}
	}
	if !found {
		var like gatewayv1.HTTPBackendRef
		like.Namespace = namespace
		everything := gatewayv1.HTTPPathMatch{Type: new(gatewayv1.PathMatchPathPrefix), Value: new("/")}
		spec.Rules = append(spec.Rules, gatewayv1.HTTPRouteRule{
			Matches: []gatewayv1.HTTPRouteMatch{{Path: &everything}}, BackendRefs: backendRefs(like, backends),
		})
	}
	return route
}

// RouteBackends returns the service's clusters in the first rule that leads to any. route may be nil.
func RouteBackends(service *rayv1.RayService, route *gatewayv1.HTTPRoute) (backends []Backend) {
	if route == nil {
		return nil
	}
	isOwn := ownBackend(service)
	for _, rule := range route.Spec.Rules {
		for _, ref := range rule.BackendRefs {
			if isOwn(ref) {
				backends = append(backends, Backend{
					Service: string(ref.Name),
					Port:    deref(ref.Port),
					Weight:  ptr.Deref(ref.Weight, 1),
				})
			}
		}
		if backends != nil {
			break
		}
	}
	return backends
}

// IsOwnGateway reports whether a route's parent is the service's Gateway.
func IsOwnGateway(service *rayv1.RayService, parent gatewayv1.ParentReference) bool {
	return string(parent.Name) == GatewayName(service) && isLocal(service, parent.Namespace)
}

func ownBackend(service *rayv1.RayService) func(gatewayv1.HTTPBackendRef) bool {
	return func(ref gatewayv1.HTTPBackendRef) bool {
		cluster, isBackend := strings.CutSuffix(string(ref.Name), serveSuffix)
		return isBackend && NamedAfterService(service, cluster) && isLocal(service, ref.Namespace)
	}
}

func isLocal(service *rayv1.RayService, namespace *gatewayv1.Namespace) bool {
	return namespace == nil || string(*namespace) == service.Namespace
}

func backendRefs(like gatewayv1.HTTPBackendRef, backends []Backend) []gatewayv1.HTTPBackendRef {
	refs := make([]gatewayv1.HTTPBackendRef, len(backends))
	for i, backend := range backends {
		refs[i] = *like.DeepCopy()
		refs[i].Name = gatewayv1.ObjectName(backend.Service)
		refs[i].Port, refs[i].Weight = &backend.Port, &backend.Weight
	}
	return refs
}
