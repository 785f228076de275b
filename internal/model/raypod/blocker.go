package raypod

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/raystatus"
)

// schedulingGracePeriod leaves a node autoscaler time to add a node before a pod counts as stalled.
const schedulingGracePeriod = 10 * time.Minute

const reasonOOMKilled = "OOMKilled"

// startingReasons are why a container waits when nothing is wrong.
var startingReasons = []string{"", "ContainerCreating", "PodInitializing"}

// ReasonWaitingForScheduler is for a pod of which its scheduler has said nothing.
const ReasonWaitingForScheduler = "WaitingForScheduler"

// PodBlocker returns what blocks a pod. Nothing blocks one that is ready, or just starting.
func PodBlocker(pod *corev1.Pod) (raystatus.Blocker, bool) {
	if Ready(pod) {
		return raystatus.Blocker{}, false
	}
	if pod.Status.Reason != "" { // Evicted, NodeLost, OutOfcpu and the like.
		return *raystatus.Stalled(pod.Status.Reason, "%s", oneLine(pod.Status.Message)), true
	}
	if blocker, found := unscheduled(pod); found {
		return blocker, true
	}
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	if ray := RayStatus(pod); ray != nil {
		// When Ray's container fails, its neighbours often fail because of it.
		statuses = slices.Insert(statuses, 0, *ray)
	}
	for _, status := range statuses {
		if blocker, found := ContainerBlocker(&status); found {
			return blocker, true
		}
	}
	if Finished(pod) {
		return *raystatus.Stalled(string(pod.Status.Phase), "the pod has ended"), true
	}
	return raystatus.Blocker{}, false
}

// unscheduled returns why a pod has no node. A scheduler that is not running says nothing, so the
// silence of any but Kubernetes' own is a blocker too.
func unscheduled(pod *corev1.Pod) (raystatus.Blocker, bool) {
	blocker := raystatus.Blocker{StallsAt: pod.CreationTimestamp.Add(schedulingGracePeriod)}
	scheduled := Condition(pod, corev1.PodScheduled)
	scheduler := cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName)
	untouched := scheduled == nil && pod.Spec.NodeName == "" && pod.Status.StartTime == nil
	switch {
	case scheduled != nil && scheduled.Status == corev1.ConditionFalse:
		blocker.Reason = cmp.Or(scheduled.Reason, corev1.PodReasonUnschedulable)
		blocker.Message = oneLine(scheduled.Message)
	case untouched && scheduler != corev1.DefaultSchedulerName:
		blocker.Reason = ReasonWaitingForScheduler
		blocker.Message = "the scheduler " + scheduler + " has not answered yet; " +
			"if this lasts, check that it is running"
	default:
		return raystatus.Blocker{}, false
	}
	return blocker, true
}

// ContainerBlocker returns what blocks a container, if anything.
func ContainerBlocker(status *corev1.ContainerStatus) (raystatus.Blocker, bool) {
	waiting, ended, lastEnd := status.State.Waiting, status.State.Terminated, status.LastTerminationState.Terminated
	switch {
	case status.Ready:
		return raystatus.Blocker{}, false
	case ended != nil && (ended.ExitCode != 0 || ended.Reason == reasonOOMKilled):
		return exit(status.Name, cmp.Or(ended.Reason, "Error"), ended), true
	case lastEnd != nil && lastEnd.Reason == reasonOOMKilled:
		return exit(status.Name, reasonOOMKilled, lastEnd), true
	case waiting == nil || slices.Contains(startingReasons, waiting.Reason):
		return raystatus.Blocker{}, false
	case waiting.Reason == "CrashLoopBackOff" && lastEnd != nil:
		return exit(status.Name, waiting.Reason, lastEnd), true
	}
	return *raystatus.Stalled(waiting.Reason, "container %s: %s", status.Name, oneLine(waiting.Message)), true
}

// exit leaves out the termination message, which is the container's own output and may hold a
// secret, unless the container never ran and the runtime wrote it.
func exit(container, reason string, state *corev1.ContainerStateTerminated) raystatus.Blocker {
	switch state.Reason {
	case reasonOOMKilled:
		return *raystatus.Stalled(reason, "container %s was killed for exceeding its memory", container)
	case "StartError", "ContainerCannotRun":
		return *raystatus.Stalled(reason, "container %s: %s", container, oneLine(state.Message))
	}
	return *raystatus.Stalled(reason, "container %s %s %d", container, raystatus.PhraseExited, state.ExitCode)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// StartupDelay says what keeps a scheduled pod from being ready when it has no PodBlocker. It is
// empty for a pod that is ready or has no node.
func StartupDelay(pod *corev1.Pod) string {
	status := &pod.Status
	if Ready(pod) || pod.Spec.NodeName == "" {
		return ""
	}
	if len(status.ContainerStatuses)+len(status.InitContainerStatuses) == 0 {
		return "node " + pod.Spec.NodeName + " has not started it"
	}
	for i := range status.InitContainerStatuses {
		if init := &status.InitContainerStatuses[i]; init.State.Running != nil && !init.Ready {
			return "init container " + init.Name + " is still running"
		}
	}
	if status.Phase == corev1.PodPending {
		return "its node is still preparing it, as when pulling a large image"
	}
	for i := range status.ContainerStatuses {
		if container := &status.ContainerStatuses[i]; !container.Ready {
			return "container " + container.Name + " is not ready"
		}
	}
	// Kubernetes marks the pods of a silent node unready, and leaves their containers as last reported.
	return "its containers were last seen ready, so node " + pod.Spec.NodeName +
		" may be down, or a readiness gate is closed"
}
