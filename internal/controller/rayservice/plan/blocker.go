package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// waiting returns a blocker that should end by itself. It needs no reason, as the status shows only its message.
func waiting(format string, args ...any) *raystatus.Blocker {
	return raystatus.Waiting("", format, args...)
}

func (m member) waiting(format string, args ...any) *raystatus.Blocker {
	return waiting("RayCluster %s: %s", m.name(), fmt.Sprintf(format, args...))
}

// stalled returns a blocker's message as one that waiting will not end.
func stalled(reason string, blocker *raystatus.Blocker) *raystatus.Blocker {
	return raystatus.Stalled(reason, "%s", messageOf(blocker))
}

func messageOf(blocker *raystatus.Blocker) string {
	return ptr.Deref(blocker, raystatus.Blocker{}).Message
}

// mainBlocker picks the one thing that a user should look at, given the conditions of the next status.
func (in *inputs) mainBlocker(
	status *rayv1.RayServiceStatuses, r rollout, collision *raystatus.Blocker,
) *raystatus.Blocker {
	switch suspension := in.suspensionBlocker(); {
	case in.specErrors != nil:
		return raystatus.Stalled(rayv1.ReasonServiceValidationFailed, "%s", validate.Message(in.specErrors))
	case suspension != nil:
		return suspension
	case slices.ContainsFunc(r.existing(), member.notYetPolled) && !in.edited:
		return in.storedBlocker()
	}
	conditions := in.conditions(status)
	found := []*raystatus.Blocker{collision, rollbackBlocker(status, r)}
	if r.pending.named() && !conditions.Holds(rayv1.ConditionRollbackInProgress) {
		found = append(found, in.trafficBlocker(r, r.pending))
	}
	// An active cluster that has handed over all its traffic is of no more interest.
	if r.active.named() && (r.weight(r.active) > 0 || !r.pending.isTarget) {
		found = append(found, in.trafficBlocker(r, r.active))
	}
	if conditions.Holds(rayv1.ConditionUpgradeInProgress) {
		found = append(found, in.upgradeProgress(r))
	}
	firstStalled := first(found, func(blocker *raystatus.Blocker) bool { return blocker.IsStalled(in.now) })
	return cmp.Or(firstStalled, cmp.Or(found...))
}

func (in *inputs) storedBlocker() *raystatus.Blocker {
	switch condition := in.storedCondition(rayv1.ConditionStalled); {
	case condition.Status == metav1.ConditionTrue:
		return raystatus.Stalled(condition.Reason, "%s", condition.Message)
	case in.service.Status.Cause != "":
		return waiting("%s", in.service.Status.Cause)
	}
	return nil
}

func rollbackBlocker(status *rayv1.RayServiceStatuses, r rollout) *raystatus.Blocker {
	condition := meta.FindStatusCondition(status.Conditions, rayv1.ConditionRolledBack)
	if condition == nil {
		return nil
	}
	summary, _, _ := strings.Cut(condition.Message, tracebackGap)
	switch active := r.active.healthBlocker(); {
	case active == nil:
	case r.pending.named():
		summary += "; traffic returns once this is resolved: " + active.Message
	case r.active.named() && !r.active.config.isUnverified(): // The old version is unhealthy too, which comes first.
		return raystatus.Stalled(cmp.Or(active.Reason, condition.Reason),
			"%s; before that, %s", active.Message, summary)
	}
	return raystatus.Stalled(condition.Reason, "%s", summary)
}

// upgradeProgress describes an upgrade in which nothing is wrong, so that only a finished one has no cause.
func (in *inputs) upgradeProgress(r rollout) *raystatus.Blocker {
	if r.pending.isTarget && in.strategy.paused {
		return waiting("the upgrade to RayCluster %s is paused", r.pending.name())
	}
	return waiting("traffic is moving to RayCluster %s", cmp.Or(r.target().name(), r.active.name()))
}

// trafficBlocker tells what keeps requests from a cluster, in the cluster or on the way to it.
func (in *inputs) trafficBlocker(r rollout, m member) *raystatus.Blocker {
	if terminating := in.FindCluster(m.name()); terminating != nil && m.cluster == nil {
		return waiting("%s", waitingForDeletion(terminating.RayCluster))
	}
	if conflict := in.conflictBlocker(r, m); conflict != nil {
		return conflict
	}
	own := m.healthBlocker()
	if m.deployBlocker() == nil && (!own.IsStalled(in.now) || m.applicationsRun()) {
		own = cmp.Or(in.proxyBlocker(m), own)
	}
	gateway := in.gatewayBlocker()
	switch {
	case own.IsStalled(in.now):
		return own
	case m.role == rolePending && m.traffic() > 0 && !m.hasEndpoint(): // Its part of the requests is failing.
		return stalled(rayv1.ReasonZeroServeEndpoints, own)
	case !in.wantsRoute(r):
		return own
	// Until the gateway works, a new cluster is given no capacity, and so its own state says nothing.
	case gateway.IsStalled(in.now), gateway != nil && m.capacity() == 0:
		return gateway
	}
	return cmp.Or(own, gateway, in.routeBlocker())
}

// healthBlocker tells why a cluster is not healthy, or returns nil if it is.
func (m member) healthBlocker() *raystatus.Blocker {
	switch failed, mask := m.deployBlocker(), m.config.redactor(); {
	case m.cluster == nil:
		return waiting("RayCluster %s is being created", m.name())
	case failed != nil:
		return failed
	case m.applicationsRun() && m.hasEndpoint():
		return nil
	case meta.IsStatusConditionTrue(m.cluster.Status.Conditions, rayv1.ConditionStalled):
		return stalled(rayv1.ReasonClusterStalled, m.waiting("%s", m.cluster.Status.Cause))
	case !m.headReady():
		return m.waiting("%s", cmp.Or(m.cluster.Status.Cause, "the head is not ready"))
	case m.cluster.Serve.Failing():
		return m.waiting("the dashboard fails: %s", lastLine(mask(m.cluster.Serve.Error)))
	case m.transientRejection != "":
		return m.waiting("the Serve config is being sent again, as Ray refused it: %s",
			lastLine(mask(m.transientRejection)))
	case !m.inSync:
		return m.waiting("the Serve config is being sent")
	case m.applicationsRun():
		return m.waiting("no pod has a healthy Serve proxy")
	}
	notRunning := func(_ string, app ray.Application) bool { return app.Status != ray.AppRunning }
	message, _ := m.describeFirstApplication(notRunning)
	// Workers without a replica are never ready, so the cluster's cause is added only if it says more.
	ready := meta.FindStatusCondition(m.cluster.Status.Conditions, rayv1.ConditionReady)
	if m.cluster.Status.Cause != "" && ready != nil && ready.Reason != rayv1.ReasonPodsNotReady {
		message += "; " + m.cluster.Status.Cause
	}
	return waiting("%s", message)
}

// deployBlocker returns Ray's error if it has rejected the cluster's config, or an application of it has failed.
func (m member) deployBlocker() *raystatus.Blocker {
	var message string
	if m.rejection != "" {
		message = "Ray refused serveConfigV2: " + oneLine(m.config.redactor()(m.rejection))
	} else if m.inSync {
		message, _ = m.describeFirstApplication(func(_ string, app ray.Application) bool { return app.Failed() })
	}
	if message == "" {
		return nil
	}
	return raystatus.Stalled(rayv1.ReasonDeployFailed, "%s", message)
}
