package raypod

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/raystatus"
)

// schedulingPatience leaves a node autoscaler time to add a node before a pod counts as stuck.
const schedulingPatience = 10 * time.Minute

const reasonOOMKilled = "OOMKilled"

// ReasonWaitingForScheduler is for a pod of which its scheduler has said nothing.
const ReasonWaitingForScheduler = "WaitingForScheduler"

// Pod returns what is wrong with a pod. One that is ready, or just starting, has nothing wrong.
func Pod(pod *corev1.Pod) (raystatus.Blocker, bool) {
	if Ready(pod) {
		return raystatus.Blocker{}, false
	}
	if pod.Status.Reason != "" { // Evicted, NodeLost, OutOfcpu and the like.
		return raystatus.Blocker{Reason: pod.Status.Reason, Message: oneLine(pod.Status.Message), Stalled: true}, true
	}
	if cause, found := unscheduled(pod); found {
		return cause, true
	}
	// When Ray's container fails, its neighbours often fail because of it.
	if status := RayStatus(pod); status != nil {
		if cause, found := Container(status); found {
			return cause, true
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if cause, found := Container(&status); found {
			return cause, true
		}
	}
	if Finished(pod) {
		return raystatus.Blocker{Reason: string(pod.Status.Phase), Message: "the pod has ended", Stalled: true}, true
	}
	return raystatus.Blocker{}, false
}

// unscheduled returns why a pod has no node. A scheduler that is not running says nothing, so the
// silence of any but Kubernetes' own is a cause too.
func unscheduled(pod *corev1.Pod) (raystatus.Blocker, bool) {
	cause := raystatus.Blocker{StallsAt: pod.CreationTimestamp.Add(schedulingPatience)}
	scheduled, scheduler := Condition(pod, corev1.PodScheduled), cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName)
	switch {
	case scheduled != nil && scheduled.Status == corev1.ConditionFalse:
		cause.Reason, cause.Message = cmp.Or(scheduled.Reason, corev1.PodReasonUnschedulable), oneLine(scheduled.Message)
	case scheduled == nil && pod.Spec.NodeName == "" && pod.Status.StartTime == nil && scheduler != corev1.DefaultSchedulerName:
		cause.Reason = ReasonWaitingForScheduler
		cause.Message = "the scheduler " + scheduler + " has not answered yet; if this lasts, check that it is running"
	default:
		return raystatus.Blocker{}, false
	}
	return cause, true
}

// Container returns what is wrong with a container, if anything.
func Container(status *corev1.ContainerStatus) (raystatus.Blocker, bool) {
	waiting, ended, endedBefore := status.State.Waiting, status.State.Terminated, status.LastTerminationState.Terminated
	switch {
	case status.Ready:
		return raystatus.Blocker{}, false
	case ended != nil && (ended.ExitCode != 0 || ended.Reason == reasonOOMKilled):
		return exit(status.Name, cmp.Or(ended.Reason, "Error"), ended), true
	case endedBefore != nil && endedBefore.Reason == reasonOOMKilled:
		return exit(status.Name, reasonOOMKilled, endedBefore), true
	case waiting == nil || waiting.Reason == "" || waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing":
		return raystatus.Blocker{}, false
	case waiting.Reason == "CrashLoopBackOff" && endedBefore != nil:
		return exit(status.Name, waiting.Reason, endedBefore), true
	}
	return raystatus.Blocker{Reason: waiting.Reason, Message: fmt.Sprintf("container %s: %s", status.Name, oneLine(waiting.Message)), Stalled: true}, true
}

// exit leaves out the termination message, which is the container's own output and may hold a
// secret, unless the container never ran and the runtime wrote it.
func exit(container, reason string, state *corev1.ContainerStateTerminated) raystatus.Blocker {
	switch state.Reason {
	case reasonOOMKilled:
		return raystatus.Blocker{Reason: reason, Message: fmt.Sprintf("container %s was killed for exceeding its memory", container), Stalled: true}
	case "StartError", "ContainerCannotRun":
		return raystatus.Blocker{Reason: reason, Message: fmt.Sprintf("container %s: %s", container, oneLine(state.Message)), Stalled: true}
	}
	return raystatus.Blocker{Reason: reason, Message: fmt.Sprintf("container %s exited with code %d", container, state.ExitCode), Stalled: true}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// Delay says what keeps a scheduled pod from being ready when Pod finds nothing wrong with it. It is
// empty for a pod that is ready or has no node.
func Delay(pod *corev1.Pod) string {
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
	return "its containers were last seen ready, so node " + pod.Spec.NodeName + " may be down, or a readiness gate is closed"
}
