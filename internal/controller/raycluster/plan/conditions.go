package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

func (p *planner) conditions() raystatus.Conditions {
	return raystatus.Conditions{List: &p.cluster.Status.Conditions, Generation: p.cluster.Generation, Now: p.now}
}

func (p *planner) reportConditions(result *outcome) {
	p.reportHeadPod()
	p.reportAutoscaler()
	if failure := result.podFailure; failure != nil {
		p.conditions().Set(rayv1.ConditionReplicaFailure, true, failure.Reason, failure.Reason+"\n"+failure.Message)
	} else {
		p.conditions().Remove(rayv1.ConditionReplicaFailure)
	}
	p.reportMilestones(result)
	p.rolling = p.rollingGroups()
	stall := p.rolloutStall(result)
	p.reportOutdated(stall)
	p.reportReadiness(result, stall)
	for i := range p.cluster.Status.Conditions { // Also those that this pass had no cause to set.
		p.cluster.Status.Conditions[i].ObservedGeneration = p.cluster.Generation
	}
}

func (p *planner) reportHeadPod() {
	head, set := p.pods.head(), p.conditions().Set
	if head == nil {
		set(rayv1.ConditionHeadPodReady, false, rayv1.ReasonHeadPodNotFound, "Head Pod not found")
		return
	}
	own := cmp.Or(raypod.Condition(head, corev1.PodReady), &corev1.PodCondition{})
	if ready(head) {
		set(rayv1.ConditionHeadPodReady, true, cmp.Or(own.Reason, rayv1.ReasonHeadPodRunningAndReady), own.Message)
		return
	}
	reason, message := own.Reason, own.Message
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
	set(rayv1.ConditionHeadPodReady, false, cmp.Or(reason, rayv1.ReasonUnknown), message)
}

// reportMilestones keeps KubeRay's state and conditions, which record what the cluster has reached.
func (p *planner) reportMilestones(result *outcome) {
	conditions := p.conditions()
	emptied := p.suspending() && len(p.pods.all) == 0 && !p.settlingOrphans
	suspended := emptied && wantsSuspension(p.cluster)
	conditions.Set(rayv1.ConditionClusterSuspending, p.suspending() && !emptied, rayv1.ConditionClusterSuspending, "")
	conditions.Set(rayv1.ConditionClusterSuspended, suspended, rayv1.ConditionClusterSuspended, "")

	allUp := !p.suspending() && p.blocker == nil && result.podFailure == nil && p.shortfall(ready) == ""
	switch {
	case allUp:
		conditions.Set(rayv1.ConditionProvisioned, true, rayv1.ReasonPodsReadyFirstTime, "All Ray Pods are ready for the first time")
		p.enter(rayv1.ClusterStateReady)
		p.cluster.Status.Reason = ""
	case emptied || !conditions.Holds(rayv1.ConditionProvisioned):
		conditions.Set(rayv1.ConditionProvisioned, false, rayv1.ReasonPodsProvisioning, "Not all Ray Pods have been ready yet")
	}
	if suspended {
		p.enter(rayv1.ClusterStateSuspended)
		p.cluster.Status.StartFailures = nil
		conditions.Remove(rayv1.ConditionCertificateFallback)
	}
}

func (p *planner) enter(state rayv1.ClusterState) {
	status := &p.cluster.Status
	if status.State == state {
		return
	}
	if status.StateTransitionTimes == nil {
		status.StateTransitionTimes = map[rayv1.ClusterState]*metav1.Time{}
	}
	status.State, status.StateTransitionTimes[state] = state, p.timestamp()
}

// reportReadiness keeps the live conditions. A rolling update can be stalled while the old workers
// keep the cluster ready.
func (p *planner) reportReadiness(result *outcome, rolloutStall *raystatus.Blocker) {
	conditions, cause := p.conditions(), p.firstCause(result)
	if cause == nil {
		conditions.Set(rayv1.ConditionReady, true, rayv1.ReasonAllPodsReady, "")
	} else {
		conditions.Set(rayv1.ConditionReady, false, cause.Reason, cause.Message)
	}
	if !p.stuck(cause) && p.stuck(rolloutStall) {
		cause = rolloutStall
	}

	p.cluster.Status.Cause = ""
	if cause != nil {
		p.cluster.Status.Cause = raystatus.Clip(cause.String(), raystatus.MaxMessage)
	}
	if p.stuck(cause) {
		conditions.Set(rayv1.ConditionStalled, true, cause.Reason, cause.Message)
	} else {
		conditions.Set(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks, "")
	}
}

// stuck reports whether waiting has stopped being likely to help, and asks for a pass when it will.
func (p *planner) stuck(cause *raystatus.Blocker) bool {
	if cause != nil {
		p.wake(change.NextAfter(p.now, cause.StallsAt))
	}
	return cause.IsStalled(p.now)
}
