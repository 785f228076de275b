package raypod

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// MainContainer returns the container that the pod's template put first: Ray's, or the submitter.
// Webhooks add and reorder containers, so its position in the pod says nothing. A pod without our
// annotation, such as one that KubeRay made, is recognised by its variables. The result is never nil.
func MainContainer(pod *corev1.Pod) *corev1.Container {
	containers := pod.Spec.Containers
	if name := pod.Annotations[rayv1.AnnotationMainContainer]; name != "" {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
			return &containers[i]
		}
	}
	// KubeRay and Remora both set these variables, and on the main container alone.
	variable := ray.EnvSubmissionID
	if pod.Labels[rayv1.LabelNodeType] != "" {
		variable = rayspec.EnvInstanceID
	}
	for i := range containers {
		if rayspec.FindEnv(containers[i].Env, variable) != nil {
			return &containers[i]
		}
	}
	if len(containers) == 0 {
		return &corev1.Container{}
	}
	return &containers[0]
}
