package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const (
	// slowStartDelay is the age from which the blocker says what an unready pod is doing.
	slowStartDelay = 30 * time.Second
	// maxEventsInterval is the longest time between two reads of a pod's events.
	maxEventsInterval = 5 * time.Minute
)

// Each diagnose function returns a step with a blocker, or none, and with the time at which that may change
// although nothing else has.

// diagnose returns what most keeps the cluster from being ready. known are the blockers of the plan and
// of its writes, of which any may be nil.
func (in *inputs) diagnose(failures []rayv1.StartFailures, known ...*raystatus.Blocker) step {
	// A transient error must not hide what stalls the cluster.
	stalled := first(known, func(b *raystatus.Blocker) bool { return b.IsStalled(in.now) })
	if blocker := cmp.Or(stalled, cmp.Or(known...)); blocker != nil {
		return step{blocker: blocker}
	}
	if in.suspending() {
		return step{blocker: in.suspensionBlocker()}
	}
	shortfall := in.shortfall(serving)
	if shortfall == "" {
		return step{}
	}
	d := combine(in.diagnosePods(failures), in.diagnoseCrashLoop(failures))
	if d.blocker != nil {
		return d
	}
	return combine(d, in.diagnoseSlowStart(shortfall))
}

// serving counts a RayService's worker once it runs. Its probe passes only while it hosts a Serve
// replica, which many never do.
func serving(pod *corev1.Pod) bool {
	if pod.Labels[rayv1.LabelNodeType] == rayv1.NodeTypeWorker && pod.Labels[rayv1.LabelServe] != "" {
		return available(pod) && !hasBlocker(pod)
	}
	return ready(pod)
}

// shortfall says which pods are not up yet. It is empty if the head and all wanted workers are.
func (in *inputs) shortfall(up func(*corev1.Pod) bool) string {
	if in.pods.head == nil || !up(in.pods.head) {
		return "waiting for the head"
	}
	for _, spec := range in.cluster.Spec.WorkerGroupSpecs {
		if have, want := count(in.pods.byGroup[spec.GroupName], up), wantedPods(&spec); int64(have) < want {
			return fmt.Sprintf("%d of %d workers of %s are ready", have, want, spec.GroupName)
		}
	}
	return ""
}

// diagnoseSlowStart adds to a shortfall what the first unready pod is doing, once that has taken a while.
func (in *inputs) diagnoseSlowStart(shortfall string) step {
	blocker := raystatus.Waiting(rayv1.ReasonPodsNotReady, "%s", shortfall)
	pod := first(in.pods.own, func(pod *corev1.Pod) bool { return active(pod) && !serving(pod) })
	if pod == nil || raypod.StartupDelay(pod) == "" {
		return step{blocker: blocker}
	}
	if slowAt := pod.CreationTimestamp.Add(slowStartDelay); !in.passed(slowAt) {
		return step{blocker: blocker, wakeAt: slowAt}
	}
	blocker.Message += ": " + raypod.StartupDelay(pod)
	return step{blocker: namingPod(pod, *blocker)}
}

// diagnosePods returns the head's blocker, or else that of the oldest worker that has one.
func (in *inputs) diagnosePods(failures []rayv1.StartFailures) step {
	if head := in.pods.head; head != nil && terminating(head) {
		stopping := raystatus.Waiting(rayv1.ReasonHeadTerminating, "waiting for the old head to stop")
		return combine(in.diagnoseCrashLoop(failures), step{blocker: namingPod(head, *stopping)})
	}
	return in.diagnoseAmong(without(in.pods.own, terminating), failures)
}

func (in *inputs) diagnoseAmong(pods []*corev1.Pod, failures []rayv1.StartFailures) step {
	for _, pod := range pods {
		if blocker, found := raypod.PodBlocker(pod); found {
			if aboutToBeReplaced(pod, failures) {
				blocker.Stalled, blocker.StallsAt = false, time.Time{}
			}
			return step{blocker: namingPod(pod, blocker)}
		}
	}
	pod := in.pods.firstSettingUp()
	if !slices.Contains(pods, pod) {
		return step{}
	}
	d := step{wakeAt: in.nextEventsRead(pod)}
	if warning := in.snapshot.KubeletWarning; warning != nil {
		d.blocker = namingPod(pod, *warning)
	}
	return d
}

// aboutToBeReplaced reports whether the operator will mend a pod's blocker by itself.
func aboutToBeReplaced(pod *corev1.Pod, failures []rayv1.StartFailures) bool {
	keepsFailing := startFailuresOf(failures, pod.Labels[rayv1.LabelGroup]).Count >= freeRetries
	return (raypod.Dead(pod) && !keepsFailing) || cannotPullIssuer(pod)
}

// nextEventsRead spaces out the reads of a pod's events, which no watch covers.
func (in *inputs) nextEventsRead(pod *corev1.Pod) time.Time {
	firstRead := raypod.ExplainAt(pod)
	if !in.passed(firstRead) {
		return firstRead
	}
	return in.now.Add(min(max(in.now.Sub(firstRead), blockerRecheckInterval), maxEventsInterval))
}

// diagnoseCrashLoop covers the moments in a crash loop when the failed pods have just been replaced.
func (in *inputs) diagnoseCrashLoop(failures []rayv1.StartFailures) step {
	for _, record := range failures {
		if until := record.LastTime.Add(startPeriod); record.Count > freeRetries && !in.passed(until) {
			return step{wakeAt: until, blocker: raystatus.Stalled(rayv1.ReasonPodsFailing,
				"pods of %s have failed %d times as they started", record.GroupName, record.Count)}
		}
	}
	return step{}
}

// untilPodEnds returns a blocker that is stalled at once for an active pod, and for a terminating one when
// it is abandoned.
func untilPodEnds(pod *corev1.Pod, reason, message string) *raystatus.Blocker {
	return &raystatus.Blocker{Reason: reason, Message: message, Stalled: active(pod), StallsAt: raypod.AbandonedAt(pod)}
}

// waitForPod is untilPodEnds for a pod of the cluster's namespace, which may be named.
func (in *inputs) waitForPod(pod *corev1.Pod, reason, message string) *raystatus.Blocker {
	blocker := namingPod(pod, *untilPodEnds(pod, reason, message))
	if raypod.Abandoned(pod, in.now) {
		blocker.Message += "; " + raypod.ForceAdvice(pod)
	}
	return blocker
}

func namingPod(pod *corev1.Pod, blocker raystatus.Blocker) *raystatus.Blocker {
	blocker.Message += " (pod " + pod.Name + ")"
	return &blocker
}
