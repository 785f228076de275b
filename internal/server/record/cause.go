package record

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/remora-ray/remora/internal/model/raypod"
)

// exitOf returns how the start of Ray with this restart count ended, or nil.
func exitOf(pod *corev1.Pod, restarts int32) *corev1.ContainerStateTerminated {
	switch status := raypod.RayStatus(pod); {
	case status == nil:
		return nil
	case status.RestartCount > restarts || status.State.Waiting != nil:
		return status.LastTerminationState.Terminated
	default:
		return status.State.Terminated
	}
}

// disruptionOf returns Kubernetes' own word on why it ends a pod, such as an eviction or a preemption.
func disruptionOf(pod *corev1.Pod) string {
	reason, message := pod.Status.Reason, pod.Status.Message
	if target := raypod.Condition(pod, corev1.DisruptionTarget); reason == "" && target != nil &&
		target.Status == corev1.ConditionTrue {
		reason, message = target.Reason, target.Message
	}
	if reason == "" {
		return ""
	}
	return strings.TrimSuffix(reason+": "+strings.TrimSpace(message), ": ")
}

func describeExit(exit *corev1.ContainerStateTerminated) string {
	return fmt.Sprintf("%s (exit code %d)", cmp.Or(exit.Reason, "Error"), exit.ExitCode)
}

// describeDeletion takes the pod as it was when it was first seen to be deleted. A deletion that the operator
// announced has no cause, but anyone may ask for a flush, and the operator deletes nothing by force.
func describeDeletion(pod *corev1.Pod, state presence, announced bool) string {
	hasGrace := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 1) > 0
	switch {
	case state != vanished && hasGrace && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0:
		return "the pod was deleted by force"
	case announced:
		return ""
	}
	return "the pod was deleted"
}
