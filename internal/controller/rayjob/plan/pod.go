package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/remora-ray/remora/internal/model/raypod"
)

// findPod returns the first pod that passes a test, or nil.
func findPod(pods []*corev1.Pod, matches func(*corev1.Pod) bool) *corev1.Pod {
	if i := slices.IndexFunc(pods, matches); i >= 0 {
		return pods[i]
	}
	return nil
}

func unfinished(pod *corev1.Pod) bool { return !raypod.Finished(pod) }

// mainStatus returns the status of a pod's Ray or submitter container. It is zero if there is none yet.
func mainStatus(pod *corev1.Pod) *corev1.ContainerStatus {
	return cmp.Or(raypod.RayStatus(pod), &corev1.ContainerStatus{})
}

func runningSince(pod *corev1.Pod) time.Time {
	return ptr.Deref(mainStatus(pod).State.Running, corev1.ContainerStateRunning{}).StartedAt.Time
}

// rayHasExited is wider than raypod.Dead: it also holds while Ray waits to be restarted in its pod.
func rayHasExited(pod *corev1.Pod) bool {
	status := mainStatus(pod)
	return raypod.Finished(pod) || status.State.Running == nil &&
		(status.State.Terminated != nil || status.LastTerminationState.Terminated != nil)
}

func exitCause(pod *corev1.Pod) string {
	if cause, found := raypod.PodBlocker(pod); found {
		return " (" + cause.String() + ")"
	}
	return ""
}

// exitOf returns how the submitter in a Job's pod has exited, or nil.
func exitOf(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	return mainStatus(pod).State.Terminated
}

func exitedCleanly(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && exitOf(pod) != nil && exitOf(pod).ExitCode == 0
}

// submitterRuns reports whether the submitter in a Job's pod is running.
func submitterRuns(pod *corev1.Pod) bool {
	return mainStatus(pod).State.Running != nil && unfinished(pod)
}
