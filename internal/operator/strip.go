package operator

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora-ray/remora/internal/gang"
	"github.com/remora-ray/remora/internal/manifest"
)

// longestAnnotation is more than any value that is read of a pod.
const longestAnnotation = 256

// stripPod keeps what the controllers read of a pod, which is a small part of it.
func stripPod(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	pod.ManagedFields = nil
	maps.DeleteFunc(pod.Annotations, func(key, value string) bool {
		domain, _, _ := strings.Cut(key, "/")
		return len(value) > longestAnnotation ||
			!strings.HasSuffix(domain, "ray.io") && key != metav1.InitialEventsAnnotationKey && key != gang.AnnotationVolcanoGroup
	})
	pod.Spec = corev1.PodSpec{
		NodeName: pod.Spec.NodeName, RestartPolicy: pod.Spec.RestartPolicy, SchedulingGroup: pod.Spec.SchedulingGroup,
		ServiceAccountName: pod.Spec.ServiceAccountName, Containers: stripContainers(pod),
	}
	pod.Status = corev1.PodStatus{
		Phase: pod.Status.Phase, Reason: pod.Status.Reason, Message: pod.Status.Message, StartTime: pod.Status.StartTime,
		PodIP: pod.Status.PodIP, PodIPs: pod.Status.PodIPs,
		Conditions: slices.Clone(slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type != corev1.PodReady && c.Type != corev1.PodScheduled && c.Type != corev1.DisruptionTarget
		})),
		InitContainerStatuses: stripStatuses(pod.Status.InitContainerStatuses),
		ContainerStatuses:     stripStatuses(pod.Status.ContainerStatuses),
	}
	internPod(pod)
	return pod, nil
}

func stripContainers(pod *corev1.Pod) []corev1.Container {
	kept := make([]corev1.Container, len(pod.Spec.Containers))
	for i := range kept {
		container := &pod.Spec.Containers[i]
		kept[i] = corev1.Container{Name: container.Name}
		if i == 0 {
			kept[i].Ports = container.Ports
			for _, name := range []string{manifest.EnvAuthMode, manifest.EnvUseTLS} {
				if env := manifest.FindEnv(container.Env, name); env != nil {
					kept[i].Env = append(kept[i].Env, *env)
				}
			}
		}
	}
	return kept
}

func stripStatuses(statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
	for i, s := range statuses {
		statuses[i] = corev1.ContainerStatus{
			Name: s.Name, State: s.State, LastTerminationState: s.LastTerminationState, Ready: s.Ready, RestartCount: s.RestartCount,
		}
	}
	return statuses
}
