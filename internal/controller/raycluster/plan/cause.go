package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// slowStart is the age from which the cause says what an unready pod is doing.
const slowStart = 30 * time.Second

// firstCause returns what most keeps the cluster from being ready, or nil if it is ready.
func (p *planner) firstCause(result *outcome) *raystatus.Blocker {
	// A passing error must not hide what stalls the cluster.
	known := []*raystatus.Blocker{result.childFailure, result.podFailure, p.blocker}
	if cause := cmp.Or(first(known, p.stuck), cmp.Or(known...)); cause != nil {
		return cause
	}
	if p.suspending() {
		if left := len(p.pods.all); left > 0 || !wantsSuspension(p.cluster) {
			cause := &raystatus.Blocker{Reason: rayv1.ConditionClusterSuspending, Message: fmt.Sprintf("pods left: %d", left)}
			if left > 0 && terminating(p.pods.all[0]) {
				cause.Message += ", such as " + p.pods.all[0].Name
			}
			return cause
		}
		cause := &raystatus.Blocker{Reason: rayv1.ConditionClusterSuspended, Message: "spec.suspend is true"}
		if p.suspendedAsIdle() {
			cause.Message += ", as the cluster was idle"
		}
		return cause
	}

	shortfall := p.shortfall(serving)
	if shortfall == "" {
		return nil
	}
	if cause := cmp.Or(p.podTrouble(), p.repeatedFailure()); cause != nil {
		return cause
	}
	return &raystatus.Blocker{Reason: rayv1.ReasonPodsNotReady, Message: shortfall + p.slowPod()}
}

// slowPod says what the first unready pod is doing, once that has taken a while.
func (p *planner) slowPod() string {
	pod := first(p.pods.all, func(pod *corev1.Pod) bool { return !terminating(pod) && !serving(pod) })
	if pod == nil || raypod.Delay(pod) == "" {
		return ""
	}
	if at := pod.CreationTimestamp.Add(slowStart); p.now.Before(at) {
		p.wake(at)
		return ""
	}
	return ": " + raypod.Delay(pod) + " (pod " + pod.Name + ")"
}

// waitForPod returns the cause for a wait that only the end of a pod can end.
func waitForPod(pod *corev1.Pod, reason, why string, now time.Time) *raystatus.Blocker {
	cause := about(pod, raystatus.Blocker{Reason: reason, Message: why, Stalled: !terminating(pod), StallsAt: raypod.AbandonedAt(pod)})
	if raypod.Abandoned(pod, now) {
		cause.Message += "; " + raypod.ForceAdvice(pod)
	}
	return cause
}

// serving counts a RayService's worker once it runs. Its probe passes only while it hosts a Serve
// replica, which many never do.
func serving(pod *corev1.Pod) bool {
	if pod.Labels[rayv1.LabelNodeType] == rayv1.NodeTypeWorker && pod.Labels[rayv1.LabelServe] != "" {
		return available(pod) && !troubled(pod)
	}
	return ready(pod)
}

// shortfall says which pods are not up yet. It is empty if the head and all wanted workers are.
func (p *planner) shortfall(up func(*corev1.Pod) bool) string {
	if head := p.pods.head(); head == nil || !up(head) {
		return "waiting for the head"
	}
	for i := range p.cluster.Spec.WorkerGroupSpecs {
		group := &p.cluster.Spec.WorkerGroupSpecs[i]
		have, want := count(p.pods.workers[group.GroupName], up), rayspec.Replicas(group)*rayspec.Hosts(group)
		if int64(have) < want {
			return fmt.Sprintf("%d of %d workers of %s are ready", have, want, group.GroupName)
		}
	}
	return ""
}

// podTrouble returns the head's trouble, or else that of the oldest troubled worker.
func (p *planner) podTrouble() *raystatus.Blocker {
	if head := p.pods.head(); head != nil && terminating(head) {
		return cmp.Or(p.repeatedFailure(), about(head, raystatus.Blocker{
			Reason: rayv1.ReasonHeadTerminating, Message: "waiting for the old head to stop",
		}))
	}
	return p.troubleAmong(staying(p.pods.all))
}

func about(pod *corev1.Pod, cause raystatus.Blocker) *raystatus.Blocker {
	cause.Message += " (pod " + pod.Name + ")"
	return &cause
}

func (p *planner) troubleAmong(pods []*corev1.Pod) *raystatus.Blocker {
	for _, pod := range pods {
		if cause, found := raypod.Pod(pod); found {
			if p.passing(pod) {
				cause.Stalled, cause.StallsAt = false, time.Time{}
			}
			return about(pod, cause)
		}
	}
	pod := p.pods.firstStarting()
	if !slices.Contains(pods, pod) {
		return nil
	}
	p.wake(nextLook(raypod.ExplainAt(pod), p.now))
	if p.seen.complaint != nil {
		return about(pod, *p.seen.complaint)
	}
	return nil
}

// passing reports whether the operator is about to mend a pod's trouble by itself.
func (p *planner) passing(pod *corev1.Pod) bool {
	return (dead(pod) && !p.keepsFailing(pod.Labels[rayv1.LabelGroup])) || cannotPullIssuer(pod)
}

// nextLook spaces out the reads of a pod's events, which no watch covers.
func nextLook(first, now time.Time) time.Time {
	if now.Before(first) {
		return first
	}
	return now.Add(min(max(now.Sub(first), recheck), longestPause))
}

func (p *planner) keepsFailing(group string) bool {
	return slices.ContainsFunc(p.cluster.Status.StartFailures, func(r rayv1.StartFailures) bool {
		return r.GroupName == group && r.Count >= freeRounds
	})
}

// repeatedFailure covers the moments in a crash loop when the failed pods have just been replaced.
func (p *planner) repeatedFailure() *raystatus.Blocker {
	for _, record := range p.cluster.Status.StartFailures {
		if until := record.LastTime.Add(startPeriod); record.Count > freeRounds && p.now.Before(until) {
			p.wake(until)
			return &raystatus.Blocker{Reason: rayv1.ReasonPodsFailing,
				Message: fmt.Sprintf("pods of %s have failed %d times as they started", record.GroupName, record.Count), Stalled: true}
		}
	}
	return nil
}
