package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
)

const (
	messageInitializing = "the first cluster is starting"
	messageHoldsQuota   = "the pods are stopping; Kueue keeps their quota while this condition is true"
)

func (in *inputs) conditions(status *rayv1.RayServiceStatuses) raystatus.Conditions {
	return raystatus.Conditions{List: &status.Conditions, Generation: in.service.Generation, Now: in.now}
}

// findCondition returns the zero condition for one that is absent.
func findCondition(conditions []metav1.Condition, conditionType string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(conditions, conditionType), metav1.Condition{})
}

func (in *inputs) storedCondition(conditionType string) metav1.Condition {
	return findCondition(in.service.Status.Conditions, conditionType)
}

func (in *inputs) storedAsTrue(conditionType string) bool {
	return in.storedCondition(conditionType).Status == metav1.ConditionTrue
}

func (in *inputs) storedReadyReason() string { return in.storedCondition(rayv1.ConditionReady).Reason }

// setReady sets the condition Ready and the number of endpoints.
func (in *inputs) setReady(status *rayv1.RayServiceStatuses, r rollout) {
	conditions := in.conditions(status)
	status.NumServeEndpoints = in.countEndpoints(r)
	switch notServing := in.servingBlocker(r); {
	case in.holdsQuota():
		conditions.Set(rayv1.ConditionReady, true, rayv1.ReasonSuspendInProgress, messageHoldsQuota)
	case in.clustersSuspended():
		conditions.Set(rayv1.ConditionReady, false, rayv1.ReasonServiceClusterSuspended, in.suspensionBlocker().Message)
	case notServing == nil:
		conditions.Set(rayv1.ConditionReady, true, rayv1.ReasonNonZeroServeEndpoints, "requests can be served")
	case in.pastInitializing(r):
		conditions.Set(rayv1.ConditionReady, false, notServing.Reason, notServing.Message)
	case in.specErrors != nil:
		conditions.Set(rayv1.ConditionReady, false, rayv1.ReasonServiceValidationFailed,
			validate.Message(in.specErrors))
	case in.storedReadyReason() == rayv1.ReasonServiceInitializing:
		conditions.Set(rayv1.ConditionReady, false, rayv1.ReasonServiceInitializing, messageInitializing)
	default:
		beginInitializing(conditions)
	}
}

// pastInitializing reports whether the service's first start is over.
func (in *inputs) pastInitializing(r rollout) bool {
	switch in.storedReadyReason() {
	case "", rayv1.ReasonServiceInitializing:
		return false
	case rayv1.ReasonServiceValidationFailed, rayv1.ReasonServiceClusterSuspended:
		// These two may have put off the first start, and the initializing timeout then begins after them.
		return r.active.named() || in.service.Status.ActiveServiceStatus.RayClusterName != ""
	}
	return true
}

func (in *inputs) countEndpoints(r rollout) int32 {
	endpoints := sets.New[types.UID]()
	for _, service := range in.serveServices() {
		endpoints.Insert(in.Endpoints[service.Name]...)
	}
	for _, m := range in.routedMembers(r) {
		endpoints.Insert(in.Endpoints[m.backend()]...)
	}
	return int32(endpoints.Len()) //nolint:gosec // Pods are far fewer.
}

// routedMembers returns the members whose clusters are backends of the route.
func (in *inputs) routedMembers(r rollout) []member {
	return slices.DeleteFunc(r.existing(), func(m member) bool {
		return !in.usesRoute(r) || m.role == rolePending && !r.splitsTraffic()
	})
}

// servingBlocker follows a request's path, and tells why it cannot be served, if it cannot.
func (in *inputs) servingBlocker(r rollout) *raystatus.Blocker {
	direct := slices.ContainsFunc(in.serveServices(), func(service *corev1.Service) bool {
		return len(in.Endpoints[service.Name]) > 0
	})
	routed := slices.ContainsFunc(in.routedMembers(r), func(m member) bool {
		return r.weight(m) > 0 && len(in.Endpoints[m.backend()]) > 0
	})
	switch {
	case !direct && !routed || !r.active.named():
		return raystatus.Waiting(rayv1.ReasonZeroServeEndpoints, "no pod is ready to receive requests")
	case !direct && (in.Route == nil || in.gatewayBlocker() != nil):
		return raystatus.Waiting(rayv1.ReasonGatewayNotReady, "requests cannot come through the Gateway")
	case !slices.ContainsFunc(r.existing(), func(m member) bool { return r.weight(m) > 0 && in.hasReplicas(m) }):
		return raystatus.Waiting(rayv1.ReasonApplicationsNotServing,
			"no application has the replicas to answer a request")
	}
	return nil
}

// hasReplicas goes by the stored status while the dashboard does not answer, as proxies work without it.
func (in *inputs) hasReplicas(m member) bool {
	if m.dashboardAnswers() {
		return anyServes(m.cluster.Serve.Applications)
	}
	return in.storedReadyReason() != rayv1.ReasonApplicationsNotServing
}

func (in *inputs) setUpgradeInProgress(status *rayv1.RayServiceStatuses, r rollout) {
	const upgrade = rayv1.ConditionUpgradeInProgress
	conditions, ready := in.conditions(status), findCondition(status.Conditions, rayv1.ConditionReady).Reason
	stillUsed := func(other *Cluster) bool { return other.Name != r.active.name() && in.takesTraffic(other.Name) }
	switch {
	case r.active.named() && (r.pending.named() || in.firstLiveCluster(stillUsed) != nil):
		conditions.Set(upgrade, true, rayv1.ReasonBothClustersExist, "a second cluster exists")
	case r.active.named():
		conditions.Set(upgrade, false, rayv1.ReasonNoPendingCluster, "only the active cluster serves")
	case ready == rayv1.ReasonServiceInitializing, ready == rayv1.ReasonServiceValidationFailed, in.clustersSuspended():
		conditions.Set(upgrade, false, rayv1.ReasonServiceInitializing, messageInitializing)
	default:
		conditions.SetUnknown(upgrade, rayv1.ReasonNoActiveCluster, "the active cluster is being replaced")
	}
}
