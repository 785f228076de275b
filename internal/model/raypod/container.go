package raypod

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// KubeRay and Remora both set these variables, and on the main container alone.
const (
	rayVariable       = "RAY_CLOUD_INSTANCE_ID"
	submitterVariable = "RAY_JOB_SUBMISSION_ID"
)

// MainContainer returns the container that the pod's template put first: Ray's, or the submitter.
// Webhooks add and reorder containers, so its position in the pod says nothing. A pod without our
// annotation, such as one that KubeRay made, is judged by its variables. The result is never nil.
func MainContainer(pod *corev1.Pod) *corev1.Container {
	containers := pod.Spec.Containers
	if name := pod.Annotations[rayv1.AnnotationMainContainer]; name != "" {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
			return &containers[i]
		}
	}
	variable := submitterVariable
	if pod.Labels[rayv1.LabelNodeType] != "" {
		variable = rayVariable
	}
	for i := range containers {
		if slices.ContainsFunc(containers[i].Env, func(env corev1.EnvVar) bool { return env.Name == variable }) {
			return &containers[i]
		}
	}
	if len(containers) == 0 {
		return &corev1.Container{}
	}
	return &containers[0]
}
