package plan

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
)

func (in *inputs) hasFinalizer() bool {
	return slices.Contains(in.service.Finalizers, rayv1.FinalizerRayService)
}

// needsFinalizer waits for the first status, before which no cluster is made. A finalizer without a
// status then shows that the service was restored from a backup.
func (in *inputs) needsFinalizer() bool {
	return in.service.DeletionTimestamp == nil && in.hasStatus() && !in.hasFinalizer()
}

// finalized reports a terminating service whose clusters are gone, or are to be orphaned.
func (in *inputs) finalized() bool {
	orphans := slices.Contains(in.service.Finalizers, metav1.FinalizerOrphanDependents)
	return in.service.DeletionTimestamp != nil && (len(in.Clusters) == 0 || orphans)
}

// planDeletion deletes the clusters of a terminating service.
func (in *inputs) planDeletion() step {
	if in.finalized() {
		return step{keepStatus: true}
	}
	s := step{blocker: waiting("the service is being deleted: %s", waitingForDeletion(in.Clusters[0].RayCluster))}
	for _, cluster := range in.Clusters {
		deletion := change.Delete(cluster.RayCluster).Because("the RayService is being deleted")
		s.add(in.planClusterDeletion(cluster, deletion))
	}
	return s
}

// applySuspension first commits to the suspension in the status. From then on it runs to its end, whatever
// the spec says, so that a resumed service never meets half of its children.
func (in *inputs) applySuspension(status *rayv1.RayServiceStatuses) (s step) {
	*status = rayv1.RayServiceStatuses{Conditions: status.Conditions}
	conditions := in.conditions(status)
	conditions.Remove(rayv1.ConditionRolledBack)
	conditions.Remove(rayv1.ConditionEditIgnored)
	conditions.Remove(rayv1.ConditionAwaitingQuota)

	deletions, remaining := in.planChildDeletions()
	reason, message := rayv1.ReasonSuspendInProgress, "the service is being suspended"
	switch suspending := conditions.Holds(rayv1.ConditionServiceSuspending); {
	case !suspending && !conditions.Holds(rayv1.ConditionServiceSuspended):
		conditions.Set(rayv1.ConditionServiceSuspending, true, rayv1.ReasonSuspendRequested, message)
	case suspending && len(remaining) > 0:
		s, message = deletions, message+": "+waitingForDeletion(remaining[0])
		conditions.Set(rayv1.ConditionServiceSuspending, true, reason, message)
	default:
		s, reason, message = deletions, rayv1.ReasonSuspendComplete, "the service is suspended"
		conditions.Set(rayv1.ConditionServiceSuspending, false, reason, message)
		conditions.Set(rayv1.ConditionServiceSuspended, true, reason, message)
	}
	conditions.Set(rayv1.ConditionReady, false, reason, message)
	conditions.Set(rayv1.ConditionUpgradeInProgress, false, reason, message)
	conditions.Set(rayv1.ConditionRollbackInProgress, false, reason, message)
	s.blocker = cmp.Or(deletions.blocker, waiting("%s", message))
	return s
}

// planChildDeletions also returns the children that are left. A cluster takes its own children with it.
func (in *inputs) planChildDeletions() (s step, remaining []change.Object) {
	const why = "the RayService is being suspended"
	for _, cluster := range in.Clusters {
		if in.mustStopBeforeDeletion(cluster, member{}) {
			s.add(planStop(cluster, why))
			s.blocker = cmp.Or(in.claimBlocker(member{}, cluster), s.blocker)
		} else {
			s.add(in.planClusterDeletion(cluster, change.Delete(cluster.RayCluster).Because(why)))
		}
		remaining = append(remaining, cluster.RayCluster)
	}
	for _, child := range in.networkChildren() {
		if child.GetDeletionTimestamp() == nil {
			s.add(writeStep(change.DeleteUnchanged(child).Because(why)))
		}
		remaining = append(remaining, child)
	}
	return s, remaining
}

// networkChildren returns the Services, the route and the Gateway that the RayService owns.
func (in *inputs) networkChildren() (children []change.Object) {
	for _, service := range in.Services {
		children = append(children, service)
	}
	if in.Route != nil {
		children = append(children, in.Route)
	}
	if in.Gateway != nil {
		children = append(children, in.Gateway)
	}
	return slices.DeleteFunc(children, func(child change.Object) bool { return !in.owns(child) })
}

// waitingForDeletion describes the wait for a deleted child, with what holds it.
func waitingForDeletion(child change.Object) string {
	message := "waiting for " + change.Describe(child) + " to go"
	if finalizers := child.GetFinalizers(); child.GetDeletionTimestamp() != nil && len(finalizers) > 0 {
		message += ", which is held by the finalizer " + strings.Join(finalizers, ", ")
	}
	return message
}

func (in *inputs) applyResume(status *rayv1.RayServiceStatuses) {
	conditions := in.conditions(status)
	conditions.Set(rayv1.ConditionServiceSuspended, false, rayv1.ReasonServiceResumed, "the service was resumed")
	beginInitializing(conditions)
	conditions.Remove(rayv1.ConditionUpgradeInProgress)
	conditions.Set(rayv1.ConditionUpgradeInProgress, false, rayv1.ReasonServiceInitializing, messageInitializing)
}

// beginInitializing starts the initializing timeout, which counts from Ready's transition time.
func beginInitializing(conditions raystatus.Conditions) {
	conditions.Remove(rayv1.ConditionReady)
	conditions.Set(rayv1.ConditionReady, false, rayv1.ReasonServiceInitializing, messageInitializing)
}

// applyInitializingTimeout gives up on a service that has never been ready within its timeout.
func (in *inputs) applyInitializingTimeout(status *rayv1.RayServiceStatuses, r rollout, cause *raystatus.Blocker) step {
	timeout, err := validate.InitializingTimeout(in.service)
	ready := findCondition(status.Conditions, rayv1.ConditionReady)
	if err != nil || timeout == 0 || ready.Reason != rayv1.ReasonServiceInitializing || status.NumServeEndpoints > 0 {
		return step{}
	}
	mayBeReady := func(m member) bool { return m.notYetPolled() || m.joining || m.healthy() }
	deadline := ready.LastTransitionTime.Add(timeout)
	if !in.passed(deadline) || slices.ContainsFunc(r.existing(), mayBeReady) {
		return step{wakeAt: change.NextAfter(in.now, deadline)}
	}
	blocker := raystatus.Stalled(rayv1.ReasonInitializingTimeout,
		"RayService failed to become ready within the configured timeout of %s: %s",
		timeout, messageOf(cause))
	status.ActiveServiceStatus, status.PendingServiceStatus = rayv1.RayServiceStatus{}, rayv1.RayServiceStatus{}
	in.conditions(status).Set(rayv1.ConditionReady, false, blocker.Reason, blocker.Message)
	event := change.Warning(actionReconcile, "RayServiceInitializingTimeout", "%s", blocker.Message)
	return step{blocker: blocker, events: []change.Event{event}}
}

func (in *inputs) timedOut() bool { return in.storedReadyReason() == rayv1.ReasonInitializingTimeout }

// applyTimedOut only deletes the clusters. A suspension, or a new RayService, is needed to try again.
func (in *inputs) applyTimedOut(status *rayv1.RayServiceStatuses) (s step) {
	status.RetiringClusters, s = in.planRetirement(rollout{})
	ready := in.storedCondition(rayv1.ConditionReady)
	in.conditions(status).Set(ready.Type, false, ready.Reason, ready.Message) // For its observed generation.
	s.blocker = raystatus.Stalled(ready.Reason, "%s", ready.Message)
	return s
}
