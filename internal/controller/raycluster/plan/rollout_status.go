package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// progressTimeout is how long a new pod may stay unready while the kubelet reports no problem.
const progressTimeout = 10 * time.Minute

func (in *inputs) wasRolling(group string) bool {
	return slices.Contains(in.stored.Status.RollingGroups, group)
}

// rollingGroups names the groups that have outdated pods, or that had some and have yet to finish.
func (in *inputs) rollingGroups() (names []string) {
	if !in.rolls() || in.suspending() {
		return nil
	}
	for _, spec := range in.cluster.Spec.WorkerGroupSpecs {
		if in.hasOutdatedPods(spec.GroupName) || (in.wasRolling(spec.GroupName) && !in.rolloutFinished(&spec)) {
			names = append(names, spec.GroupName)
		}
	}
	return names
}

// rolloutFinished reports whether a group's wanted workers are ready, and have their final indexes.
func (in *inputs) rolloutFinished(spec *rayv1.WorkerGroupSpec) bool {
	pods := in.pods.byGroup[spec.GroupName]
	misplaced := func(pod *corev1.Pod) bool { return active(pod) && in.outOfRange(spec, pod) }
	return int64(count(pods, ready)) >= wantedPods(spec) && !slices.ContainsFunc(pods, misplaced)
}

// diagnoseRollout returns what holds up the RollingGroups of status. known is a blocker that the plan or
// its writes have met, or nil.
func (in *inputs) diagnoseRollout(status *rayv1.RayClusterStatus, known *raystatus.Blocker) step {
	if len(status.RollingGroups) == 0 {
		return step{}
	}
	if known != nil {
		return step{blocker: known}
	}
	var starting []*corev1.Pod
	isStarting := func(pod *corev1.Pod) bool { return active(pod) && !ready(pod) && !in.revision.outdated(pod) }
	for _, group := range status.RollingGroups {
		starting = append(starting, filter(in.pods.byGroup[group], isStarting)...)
	}
	crashLoop := in.diagnoseCrashLoop(status.StartFailures)
	if len(starting) == 0 {
		return crashLoop
	}
	d := combine(in.diagnoseAmong(starting, status.StartFailures), crashLoop)
	blocker := *cmp.Or(d.blocker, unreadyBlocker(starting[0]))
	blocker.Message = "the rolling update waits: " + blocker.Message
	if slices.ContainsFunc(starting, rayHasExited) {
		blocker.Message += "; note that a worker exits unless its Ray and Python are the head's versions, " +
			"which cannot be rolled"
	}
	return step{blocker: &blocker, wakeAt: d.wakeAt}
}

// unreadyBlocker covers a pod that runs without getting ready, as one does between two crashes.
func unreadyBlocker(pod *corev1.Pod) *raystatus.Blocker {
	if ray := rayStatus(pod); ray.RestartCount > 1 {
		return raystatus.Stalled(rayv1.ReasonPodsFailing, "container %s keeps restarting (pod %s)", ray.Name, pod.Name)
	}
	return &raystatus.Blocker{
		Reason:   rayv1.ReasonPodsNotReady,
		Message:  "pod " + pod.Name + " is not ready",
		StallsAt: pod.CreationTimestamp.Add(progressTimeout),
	}
}

func rayHasExited(pod *corev1.Pod) bool {
	ray := rayStatus(pod)
	ended := cmp.Or(ray.State.Terminated, ray.LastTerminationState.Terminated)
	return ended != nil && ended.ExitCode == 1
}
