package raypod

import corev1 "k8s.io/api/core/v1"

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
