package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

func (in *inputs) conditions(status *rayv1.RayClusterStatus) raystatus.Conditions {
	return raystatus.Conditions{List: &status.Conditions, Generation: in.cluster.Generation, Now: in.now}
}

// setConditions returns when they may change although nothing else has. It reads the counts in status.
func (in *inputs) setConditions(status *rayv1.RayClusterStatus, s step, failed writeFailures) (wakeAt time.Time) {
	conditions := in.conditions(status)
	in.setHeadPodReady(conditions)
	in.setAutoscalerReady(conditions)
	if failure := failed.pod; failure != nil {
		conditions.Set(rayv1.ConditionReplicaFailure, true, failure.Reason, failure.Reason+"\n"+failure.Message)
	} else {
		conditions.Remove(rayv1.ConditionReplicaFailure)
	}
	in.setState(status, cmp.Or(s.blocker, failed.pod) != nil)

	rollout := in.diagnoseRollout(status, cmp.Or(s.rolloutBlocker, failed.pod))
	readiness := in.diagnose(status.StartFailures, failed.child, failed.pod, s.blocker)
	in.setUpToDate(status, rollout.blocker)
	in.setReadiness(status, readiness.blocker, rollout.blocker)
	for i := range status.Conditions { // Also those that this reconcile has not set.
		status.Conditions[i].ObservedGeneration = in.cluster.Generation
	}
	for _, blocker := range []*raystatus.Blocker{s.blocker, readiness.blocker, rollout.blocker} {
		if blocker != nil {
			wakeAt = change.NextAfter(in.now, wakeAt, blocker.StallsAt)
		}
	}
	return change.Earliest(wakeAt, rollout.wakeAt, readiness.wakeAt)
}

func (in *inputs) setHeadPodReady(conditions raystatus.Conditions) {
	head := in.pods.head
	if head == nil {
		conditions.Set(rayv1.ConditionHeadPodReady, false, rayv1.ReasonHeadPodNotFound, "Head Pod not found")
		return
	}
	podReady := cmp.Or(raypod.Condition(head, corev1.PodReady), &corev1.PodCondition{})
	reason, message := podReady.Reason, podReady.Message
	if ready(head) {
		conditions.Set(rayv1.ConditionHeadPodReady, true, cmp.Or(reason, rayv1.ReasonHeadPodRunningAndReady), message)
		return
	}
	i := slices.IndexFunc(head.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
		return s.State.Waiting != nil || s.State.Terminated != nil
	})
	if reason == "ContainersNotReady" && i >= 0 {
		container := &head.Status.ContainerStatuses[i]
		if waiting := container.State.Waiting; waiting != nil {
			reason, message = waiting.Reason, message+"; "+container.Name+": "+waiting.Message
		} else {
			reason = container.State.Terminated.Reason
		}
	}
	conditions.Set(rayv1.ConditionHeadPodReady, false, cmp.Or(reason, rayv1.ReasonUnknown), message)
}

// setState keeps KubeRay's state and conditions, which record what the cluster has once reached.
func (in *inputs) setState(status *rayv1.RayClusterStatus, blocked bool) {
	conditions := in.conditions(status)
	emptied := in.suspending() && len(in.pods.own) == 0 && !in.hasOrphans()
	suspended := emptied && wantsSuspension(in.cluster)
	conditions.Set(rayv1.ConditionClusterSuspending, in.suspending() && !emptied, rayv1.ConditionClusterSuspending, "")
	conditions.Set(rayv1.ConditionClusterSuspended, suspended, rayv1.ConditionClusterSuspended, "")

	switch {
	case !in.suspending() && !blocked && in.shortfall(ready) == "":
		conditions.Set(rayv1.ConditionProvisioned, true, rayv1.ReasonPodsReadyFirstTime,
			"All Ray Pods are ready for the first time")
		in.enterState(status, rayv1.ClusterStateReady)
		status.Reason = ""
	case emptied || !conditions.Holds(rayv1.ConditionProvisioned):
		conditions.Set(rayv1.ConditionProvisioned, false, rayv1.ReasonPodsProvisioning,
			"Not all Ray Pods have been ready yet")
	}
	if suspended {
		in.enterState(status, rayv1.ClusterStateSuspended)
		status.StartFailures = nil
		conditions.Remove(rayv1.ConditionCertificateFallback)
	}
}

func (in *inputs) enterState(status *rayv1.RayClusterStatus, state rayv1.ClusterState) {
	if status.State == state {
		return
	}
	if status.StateTransitionTimes == nil {
		status.StateTransitionTimes = map[rayv1.ClusterState]*metav1.Time{}
	}
	status.State, status.StateTransitionTimes[state] = state, raystatus.Time(in.now)
}

// setReadiness sets Ready, Stalled and the cause. A rollout can be stalled while the old workers keep
// the cluster ready.
func (in *inputs) setReadiness(status *rayv1.RayClusterStatus, blocker, rollout *raystatus.Blocker) {
	conditions := in.conditions(status)
	setUnlessBlocked(conditions, rayv1.ConditionReady, rayv1.ReasonAllPodsReady, blocker)
	if !blocker.IsStalled(in.now) && rollout.IsStalled(in.now) {
		blocker = rollout
	}
	conditions.SetStalled(blocker)
	status.Cause = ""
	if blocker != nil {
		status.Cause = raystatus.Clip(blocker.String(), raystatus.MaxMessage)
	}
}

// setUnlessBlocked makes a condition true for this reason, or else false for the blocker's.
func setUnlessBlocked(conditions raystatus.Conditions, condition, reason string, blocker *raystatus.Blocker) {
	why := cmp.Or(blocker, &raystatus.Blocker{Reason: reason})
	conditions.Set(condition, blocker == nil, why.Reason, why.Message)
}
