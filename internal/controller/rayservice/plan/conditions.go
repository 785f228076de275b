package plan

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
)

const (
	messageInitializing = "the first cluster is starting"
	messageHoldsQuota   = "the pods are stopping; Kueue keeps their quota while this condition is true"
	// maxMessages bounds all of Ray's messages about one cluster, so that the status can always be stored.
	maxMessages = 64 << 10
)

// summarize fills in the parts of the status that describe rather than decide.
func (p *pass) summarize() {
	p.status.ActiveServiceStatus, p.status.PendingServiceStatus = p.active.describe(), p.pending.describe()
	p.setReady()
	p.setUpgrading()
	p.obstacle = p.firstObstacle()
	if p.invalid != nil && p.stored.Cause != raystatus.Clip(p.obstacle.message, maxCause) {
		p.emit(change.Warning("Validate", invalidReason(p.invalid), "%s", p.obstacle.message))
	}
	if p.invalid == nil && p.edited {
		for _, warning := range validate.ServiceWarnings(p.service) {
			p.emit(change.Warning("Validate", "DoubtfulRayServiceSpec", "%s", warning))
		}
	}
}

func invalidReason(errs field.ErrorList) string {
	if strings.HasPrefix(errs[0].Field, "metadata") {
		return "InvalidRayServiceMetadata"
	}
	return "InvalidRayServiceSpec"
}

// describe keeps the applications as last seen while a live head is slow to answer.
func (m *member) describe() rayv1.RayServiceStatus {
	slot := m.slot
	slot.RayClusterStatus = rayv1.RayClusterStatus{}
	if m.cluster != nil {
		slot.RayClusterStatus = *m.cluster.Status.DeepCopy()
	}
	if m.answering() {
		slot.Applications = m.applications()
	} else if !m.headReady() {
		slot.Applications = nil
	}
	return slot
}

func (m *member) applications() map[string]rayv1.AppStatus {
	publishable, room := m.record.publishable(), maxMessages
	show := func(message string) string {
		// A message about an earlier config could hold a secret that the record no longer knows.
		if !m.inStep || room <= 0 {
			return ""
		}
		message = publishable(message)
		room -= len(message)
		return message
	}
	applications := map[string]rayv1.AppStatus{}
	for _, name := range slices.Sorted(maps.Keys(m.cluster.Serve.Applications)) {
		application, deployments := m.cluster.Serve.Applications[name], map[string]rayv1.ServeDeploymentStatus{}
		for _, name := range slices.Sorted(maps.Keys(application.Deployments)) {
			deployment := application.Deployments[name]
			deployments[name] = rayv1.ServeDeploymentStatus{Status: deployment.Status, Message: show(deployment.Message)}
		}
		applications[name] = rayv1.AppStatus{Status: application.Status, Message: show(application.Message), Deployments: deployments}
	}
	return applications
}

func (p *pass) setReady() {
	reason, message := p.readiness()
	was := p.readyReason()
	// These two put off the first start, so the initializing timeout begins after them.
	putOff := was == rayv1.ReasonServiceValidationFailed || was == rayv1.ReasonServiceClusterSuspended
	switch {
	case p.holdsQuota():
		p.conditions().Set(rayv1.ConditionReady, true, rayv1.ReasonSuspendInProgress, messageHoldsQuota)
	case p.stopped():
		p.conditions().Set(rayv1.ConditionReady, false, rayv1.ReasonServiceClusterSuspended, p.suspensionCause())
	case reason == rayv1.ReasonNonZeroServeEndpoints:
		p.conditions().Set(rayv1.ConditionReady, true, reason, message)
	case was != "" && was != rayv1.ReasonServiceInitializing && (!putOff || p.active.named() || p.stored.ActiveServiceStatus.RayClusterName != ""):
		p.conditions().Set(rayv1.ConditionReady, false, reason, message)
	case p.invalid != nil:
		p.conditions().Set(rayv1.ConditionReady, false, rayv1.ReasonServiceValidationFailed, validate.Message(p.invalid))
	case was == rayv1.ReasonServiceInitializing:
		p.conditions().Set(rayv1.ConditionReady, false, was, messageInitializing)
	default:
		p.beginInitializing()
	}
}

// readiness counts the endpoints, and follows a request's path to see whether it can be served.
func (p *pass) readiness() (reason, message string) {
	endpoints := sets.New[types.UID]()
	for _, service := range p.serveFronts() {
		endpoints.Insert(p.Endpoints[service.Name]...)
	}
	direct, routed := endpoints.Len() > 0, false
	if p.wantsRoute() || p.Route != nil {
		for _, m := range p.members() {
			if m == p.active || p.stepwise() {
				endpoints.Insert(p.Endpoints[p.backendOf(m)]...)
				routed = routed || p.share(m) > 0 && len(p.Endpoints[p.backendOf(m)]) > 0
			}
		}
	}
	p.status.NumServeEndpoints = int32(endpoints.Len()) //nolint:gosec // Pods are far fewer.

	switch {
	case !direct && !routed || !p.active.named():
		return rayv1.ReasonZeroServeEndpoints, "no pod is ready to receive requests"
	case !direct && (p.Route == nil || p.gatewayObstacle().message != ""):
		return rayv1.ReasonGatewayNotReady, "requests cannot come through the Gateway"
	case !slices.ContainsFunc(p.members(), p.servesItsShare):
		return rayv1.ReasonApplicationsNotServing, "no application has the replicas to answer a request"
	}
	return rayv1.ReasonNonZeroServeEndpoints, "requests can be served"
}

// servesItsShare keeps the last verdict while the dashboard is silent: proxies work without it.
func (p *pass) servesItsShare(m *member) bool {
	switch {
	case p.share(m) == 0:
		return false
	case m.answering():
		return anyServes(m.cluster.Serve.Applications)
	}
	return p.readyReason() != rayv1.ReasonApplicationsNotServing
}

func (p *pass) setUpgrading() {
	conditions := p.conditions()
	if !p.pending.named() && conditions.Holds(rayv1.ConditionRollbackInProgress) {
		conditions.Remove(rayv1.ConditionRollbackInProgress)
	}
	switching := slices.ContainsFunc(p.Clusters, func(cluster *Cluster) bool {
		return cluster.Name != p.active.name() && cluster.DeletionTimestamp == nil && p.takesTraffic(cluster.Name)
	})
	switch reason := p.readyReason(); {
	case p.active.named() && (p.pending.named() || switching):
		conditions.Set(rayv1.ConditionUpgradeInProgress, true, rayv1.ReasonBothClustersExist, "a second cluster exists")
	case p.active.named():
		conditions.Set(rayv1.ConditionUpgradeInProgress, false, rayv1.ReasonNoPendingCluster, "only the active cluster serves")
	case reason == rayv1.ReasonServiceInitializing || reason == rayv1.ReasonServiceValidationFailed || p.stopped():
		conditions.Set(rayv1.ConditionUpgradeInProgress, false, rayv1.ReasonServiceInitializing, messageInitializing)
	default:
		meta.SetStatusCondition(conditions.List, metav1.Condition{
			Type: rayv1.ConditionUpgradeInProgress, Status: metav1.ConditionUnknown, Reason: rayv1.ReasonNoActiveCluster,
			Message: "the active cluster is being replaced", ObservedGeneration: p.generation, LastTransitionTime: metav1.NewTime(p.now).Rfc3339Copy(),
		})
	}
}
