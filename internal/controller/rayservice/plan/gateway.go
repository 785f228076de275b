package plan

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
)

// gatewayRecheck is the period of looking for what no watch reports: the Gateway API's CRDs, and
// the readiness of a Gateway that the user made.
const gatewayRecheck = 10 * time.Second

// wantsRoute reports whether clients are meant to come through the Gateway. An invalid spec has no say.
func (p *pass) wantsRoute() bool {
	if p.invalid != nil {
		return p.active.slot.TargetCapacity != nil
	}
	return p.strategy.incremental
}

func (p *pass) tendGateway() {
	wanted := p.invalid == nil && p.strategy.incremental
	unwatched := p.NoGatewayAPI || p.Gateway != nil && !p.owns(p.Gateway) && p.gatewayObstacle().message != ""
	if wanted && unwatched {
		p.reached(p.now.Add(gatewayRecheck))
	}
	switch class := gatewayv1.ObjectName(p.strategy.gatewayClass); {
	case p.Gateway == nil:
		if wanted && !p.NoGatewayAPI {
			p.write(change.Create(manifest.Gateway(p.service, class)))
		}
	case !p.owns(p.Gateway):
	case wanted && p.Gateway.Spec.GatewayClassName != class:
		// Listeners are the user's to change, as for TLS or another port.
		updated := p.Gateway.DeepCopy()
		updated.Spec.GatewayClassName = class
		p.write(change.Update(p.Gateway, updated))
	default:
		p.keepInView(p.Gateway)
	}
}

func (p *pass) tendRoute() {
	switch {
	case p.active.cluster == nil:
		if p.Route != nil {
			p.keepInView(p.Route)
		}
	case p.Route == nil:
		if p.wantsRoute() && !p.NoGatewayAPI {
			p.create(manifest.HTTPRoute(p.service, nil, p.backends()))
		}
	default:
		if updated := manifest.HTTPRoute(p.service, p.Route, p.backends()); !equality.Semantic.DeepEqual(p.Route, updated) {
			p.write(change.Update(p.Route, updated))
		}
		if p.midway() && !p.routeFollows() {
			p.stampMove() // Waits count from when traffic moves, however long ago that was decided.
		}
	}
}

func (p *pass) backendOf(m *member) string { return manifest.BackendServiceName(m.name()) }

// backends lists the active cluster, and then the pending one once it has a Service to send to.
func (p *pass) backends() []manifest.Backend {
	backend := func(m *member, weight int32) manifest.Backend {
		return manifest.Backend{Service: p.backendOf(m), Port: m.cluster.servePort(), Weight: weight}
	}
	if !p.stepwise() || p.pending.cluster == nil || p.share(p.pending) == 0 && p.Snapshot.Service(p.backendOf(p.pending)) == nil {
		return []manifest.Backend{backend(p.active, whole)}
	}
	return []manifest.Backend{backend(p.active, p.share(p.active)), backend(p.pending, p.share(p.pending))}
}

func (p *pass) routeFollows() bool {
	return p.active.cluster != nil && slices.Equal(manifest.RouteBackends(p.service, p.Route), p.backends())
}

// routeApplied reports whether the gateway has taken up the route as it now is.
func (p *pass) routeApplied() bool {
	return !p.wantsRoute() || p.gatewayObstacle().message == "" && p.routeObstacle().message == ""
}

// gatewayObstacle tells why no request can come through the Gateway.
func (p *pass) gatewayObstacle() obstacle {
	switch {
	case p.NoGatewayAPI:
		return obstacle{rayv1.ReasonGatewayNotReady, "incremental upgrades need the Gateway API's CRDs, which are not installed"}
	case p.Gateway == nil:
		return obstacle{message: "the Gateway is being created"}
	}
	subject := fmt.Sprintf("Gateway %s of class %s", p.Gateway.Name, p.Gateway.Spec.GatewayClassName)
	if found := unmet(subject, p.Gateway.Status.Conditions, string(gatewayv1.GatewayConditionAccepted)); found.message != "" {
		return found
	}
	if found := unmet(subject, p.Gateway.Status.Conditions, string(gatewayv1.GatewayConditionProgrammed)); found.message != "" {
		return obstacle{message: found.message} // A load balancer takes a while to get its address.
	}
	if p.Route == nil {
		return obstacle{}
	}
	return unmet("HTTPRoute "+p.Route.Name, p.routeConditions(), string(gatewayv1.RouteConditionAccepted))
}

// routeObstacle tells why the route is not in force as it now is. That is normal just after a change.
func (p *pass) routeObstacle() obstacle {
	if p.Route == nil {
		return obstacle{message: "the HTTPRoute is being created"}
	}
	accepted := meta.FindStatusCondition(p.routeConditions(), string(gatewayv1.RouteConditionAccepted))
	if accepted != nil && accepted.ObservedGeneration != 0 && accepted.ObservedGeneration < p.Route.Generation {
		return obstacle{message: "the gateway has not taken up the latest change of HTTPRoute " + p.Route.Name}
	}
	return obstacle{message: unmet("HTTPRoute "+p.Route.Name, p.routeConditions(), string(gatewayv1.RouteConditionResolvedRefs)).message}
}

func (p *pass) routeConditions() []metav1.Condition {
	for _, parent := range p.Route.Status.Parents {
		if manifest.IsOwnGateway(p.service, parent.ParentRef) {
			return parent.Conditions
		}
	}
	return nil
}

func unmet(subject string, conditions []metav1.Condition, conditionType string) obstacle {
	switch condition := meta.FindStatusCondition(conditions, conditionType); {
	case condition == nil || condition.Status == metav1.ConditionUnknown:
		return obstacle{message: fmt.Sprintf("%s is waiting for its controller to report %s", subject, conditionType)}
	case condition.Status == metav1.ConditionFalse:
		return obstacle{rayv1.ReasonGatewayNotReady, fmt.Sprintf("%s has %s=False: %s: %s", subject, conditionType, condition.Reason, condition.Message)}
	}
	return obstacle{}
}
