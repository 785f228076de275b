package plan

import (
	"cmp"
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
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// gatewayRecheckInterval is how often to look for what no watch reports: the Gateway API's CRDs, and
// the readiness of a Gateway that the user made.
const gatewayRecheckInterval = 10 * time.Second

// wantsRoute reports whether clients are meant to come through the Gateway. An invalid spec has no say.
func (in *inputs) wantsRoute(r rollout) bool {
	if in.specErrors != nil {
		return r.active.status.TargetCapacity != nil
	}
	return in.strategy.incremental
}

// usesRoute also holds for a route that is left from an earlier strategy, as it may still have clients.
func (in *inputs) usesRoute(r rollout) bool { return in.wantsRoute(r) || in.Route != nil }

func (in *inputs) planGateway() step {
	wanted, foreign := in.specErrors == nil && in.strategy.incremental, in.Gateway != nil && !in.owns(in.Gateway)
	switch class := gatewayv1.ObjectName(in.strategy.gatewayClass); {
	case wanted && (in.NoGatewayAPI || foreign && in.gatewayBlocker() != nil):
		return step{wakeAt: in.now.Add(gatewayRecheckInterval)}
	case wanted && in.Gateway == nil:
		return writeStep(change.Create(manifest.Gateway(in.service, class)))
	case in.Gateway == nil || foreign:
		return step{}
	case wanted && in.Gateway.Spec.GatewayClassName != class:
		// Listeners are the user's to change, as for TLS or another port.
		updated := in.Gateway.DeepCopy()
		updated.Spec.GatewayClassName = class
		return writeStep(change.Update(in.Gateway, updated))
	}
	return planManagedLabel(in.Gateway)
}

func (in *inputs) planRoute(r rollout) step {
	switch hasActive := r.active.cluster != nil; {
	case in.Route != nil && !hasActive:
		return planManagedLabel(in.Route)
	case in.Route != nil:
		updated := manifest.HTTPRoute(in.service, in.Route, in.desiredBackends(r))
		if !equality.Semantic.DeepEqual(in.Route, updated) {
			return writeStep(change.Update(in.Route, updated))
		}
	case hasActive && in.wantsRoute(r) && !in.NoGatewayAPI:
		route := manifest.HTTPRoute(in.service, nil, in.desiredBackends(r))
		return in.unlessNameTaken(route, writeStep(change.Create(route)))
	}
	return step{}
}

// backend names the Service through which the route reaches the cluster.
func (m member) backend() string { return manifest.BackendServiceName(m.name()) }

// desiredBackends lists the active cluster, and then the pending one once it has a Service to send to.
func (in *inputs) desiredBackends(r rollout) []manifest.Backend {
	backend := func(m member, weight int32) manifest.Backend {
		return manifest.Backend{Service: m.backend(), Port: m.cluster.servePort(), Weight: weight}
	}
	reachable := r.weight(r.pending) > 0 || in.FindService(r.pending.backend()) != nil
	if !r.splitsTraffic() || r.pending.cluster == nil || !reachable {
		return []manifest.Backend{backend(r.active, fullPercent)}
	}
	return []manifest.Backend{backend(r.active, r.weight(r.active)), backend(r.pending, r.weight(r.pending))}
}

func (in *inputs) routeInSync(r rollout) bool {
	return r.active.cluster != nil && slices.Equal(manifest.RouteBackends(in.service, in.Route), in.desiredBackends(r))
}

// routeLags reports a traffic split that is in the status, and that only this reconcile puts in the route.
func (in *inputs) routeLags(r rollout) bool {
	return r.active.cluster != nil && in.Route != nil && r.splitBegun() && !in.routeInSync(r)
}

// routeApplied reports whether the gateway has taken up the route as it now is.
func (in *inputs) routeApplied(r rollout) bool {
	return !in.wantsRoute(r) || in.gatewayBlocker() == nil && in.routeBlocker() == nil
}

// gatewayBlocker tells why no request can come through the Gateway.
func (in *inputs) gatewayBlocker() *raystatus.Blocker {
	switch {
	case in.NoGatewayAPI:
		return raystatus.Stalled(rayv1.ReasonGatewayNotReady,
			"incremental upgrades need the Gateway API's CRDs, which are not installed")
	case in.Gateway == nil:
		return waiting("the Gateway is being created")
	}
	subject := fmt.Sprintf("Gateway %s of class %s", in.Gateway.Name, in.Gateway.Spec.GatewayClassName)
	blocker := cmp.Or(
		unmetCondition(subject, in.Gateway.Status.Conditions, conditionAccepted),
		unmetCondition(subject, in.Gateway.Status.Conditions, conditionProgrammed),
	)
	if blocker != nil || in.Route == nil {
		return blocker
	}
	return unmetCondition("HTTPRoute "+in.Route.Name, in.routeConditions(), conditionAccepted)
}

// routeBlocker tells why the route is not in force as it now is. That is normal just after a change.
func (in *inputs) routeBlocker() *raystatus.Blocker {
	if in.Route == nil {
		return waiting("the HTTPRoute is being created")
	}
	accepted := meta.FindStatusCondition(in.routeConditions(), conditionAccepted)
	if accepted != nil && accepted.ObservedGeneration != 0 && accepted.ObservedGeneration < in.Route.Generation {
		return waiting("the gateway has not taken up the latest change of HTTPRoute %s", in.Route.Name)
	}
	return unmetCondition("HTTPRoute "+in.Route.Name, in.routeConditions(), conditionResolvedRefs)
}

func (in *inputs) routeConditions() []metav1.Condition {
	return first(in.Route.Status.Parents, func(parent gatewayv1.RouteParentStatus) bool {
		return manifest.IsOwnGateway(in.service, parent.ParentRef)
	}).Conditions
}

// The conditions of the Gateway API. Gateways and routes both have Accepted.
const (
	conditionAccepted     = string(gatewayv1.GatewayConditionAccepted)
	conditionProgrammed   = string(gatewayv1.GatewayConditionProgrammed)
	conditionResolvedRefs = string(gatewayv1.RouteConditionResolvedRefs)
)

// unmetCondition stalls only for Accepted. The others are false for a while in the normal course, as
// until a load balancer has its address.
func unmetCondition(subject string, conditions []metav1.Condition, conditionType string) *raystatus.Blocker {
	switch condition := meta.FindStatusCondition(conditions, conditionType); {
	case condition == nil || condition.Status == metav1.ConditionUnknown:
		return waiting("%s is waiting for its controller to report %s", subject, conditionType)
	case condition.Status == metav1.ConditionFalse:
		return &raystatus.Blocker{
			Reason: rayv1.ReasonGatewayNotReady,
			Message: fmt.Sprintf("%s has %s=False: %s: %s",
				subject, conditionType, condition.Reason, condition.Message),
			Stalled: conditionType == conditionAccepted,
		}
	}
	return nil
}
