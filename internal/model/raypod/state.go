// Package raypod answers questions about live pods: which is the head, what the cache keeps of one, and
// why one is not ready.
package raypod

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// IsHead reports whether a pod is labelled as the head of a Ray cluster.
func IsHead(pod *corev1.Pod) bool { return pod.Labels[rayv1.LabelNodeType] == rayv1.NodeTypeHead }

// Ready reports whether a pod runs and passes its readiness checks.
func Ready(pod *corev1.Pod) bool {
	ready := Condition(pod, corev1.PodReady)
	return pod.Status.Phase == corev1.PodRunning && ready != nil && ready.Status == corev1.ConditionTrue
}

// Finished reports whether all of a pod's containers have ended for good.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// Condition returns one of a pod's conditions, or nil.
func Condition(pod *corev1.Pod, conditionType corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == conditionType {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

// ContainerStatus returns the status of a container or init container, or nil.
func ContainerStatus(pod *corev1.Pod, name string) *corev1.ContainerStatus {
	status := &pod.Status
	for _, statuses := range [][]corev1.ContainerStatus{status.ContainerStatuses, status.InitContainerStatuses} {
		for i := range statuses {
			if statuses[i].Name == name {
				return &statuses[i]
			}
		}
	}
	return nil
}

// RayStatus returns the status of the pod's MainContainer, or nil.
func RayStatus(pod *corev1.Pod) *corev1.ContainerStatus {
	return ContainerStatus(pod, MainContainer(pod).Name)
}

// Dead reports whether Ray has ended in a pod, and will not start there again.
func Dead(pod *corev1.Pod) bool {
	if Finished(pod) {
		return true
	}
	if pod.Status.Phase != corev1.PodRunning || pod.Spec.RestartPolicy != corev1.RestartPolicyNever {
		return false
	}
	ray := RayStatus(pod)
	return ray != nil && ray.State.Terminated != nil
}

// RunsRay reports whether the container with Ray runs, on a node that still reports.
func RunsRay(pod *corev1.Pod) bool {
	ray, ready := RayStatus(pod), Condition(pod, corev1.PodReady)
	// A kubelet says why a pod is not ready. The node controller, which steps in for a dead one, does not.
	nodeLost := ready != nil && ready.Status == corev1.ConditionFalse && ready.Reason == ""
	return !Finished(pod) && ray != nil && ray.State.Running != nil && !nodeLost
}

// RayRestarts returns how often the container that runs Ray has restarted.
func RayRestarts(pod *corev1.Pod) int32 {
	if status := RayStatus(pod); status != nil {
		return status.RestartCount
	}
	return 0
}

// Restarts returns the sum over all of a pod's containers, without its init containers.
func Restarts(pod *corev1.Pod) (total int32) {
	for i := range pod.Status.ContainerStatuses {
		total += pod.Status.ContainerStatuses[i].RestartCount
	}
	return total
}

var pullFailures = []string{
	"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "RegistryUnavailable",
}

// CannotPull reports whether the kubelet has failed to get a container's image.
func CannotPull(pod *corev1.Pod, container string) bool {
	status := ContainerStatus(pod, container)
	return status != nil && status.State.Waiting != nil && slices.Contains(pullFailures, status.State.Waiting.Reason)
}
