package raypod

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// AnnotationVolcanoGroup names a pod's group, and so must survive in the cache.
const AnnotationVolcanoGroup = "scheduling.k8s.io/group-name"

// longestAnnotation is more than any value that is read of a pod.
const longestAnnotation = 256

// Strip keeps what the controllers read of a pod, which is a small part of it.
func Strip(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	if ClusterOfUnlabelled(pod) == "" {
		pod.ManagedFields = nil
	}
	maps.DeleteFunc(pod.Annotations, func(key, value string) bool {
		return len(value) > longestAnnotation || !isRead(key)
	})
	pod.Spec = corev1.PodSpec{
		NodeName:           pod.Spec.NodeName,
		RestartPolicy:      pod.Spec.RestartPolicy,
		SchedulingGroup:    pod.Spec.SchedulingGroup,
		ServiceAccountName: pod.Spec.ServiceAccountName,
		SchedulerName:      pod.Spec.SchedulerName,
		Containers:         stripContainers(pod),
		SchedulingGates:    pod.Spec.SchedulingGates,
	}
	pod.Status = corev1.PodStatus{
		Phase:     pod.Status.Phase,
		Reason:    pod.Status.Reason,
		Message:   pod.Status.Message,
		StartTime: pod.Status.StartTime,
		PodIP:     pod.Status.PodIP,
		PodIPs:    pod.Status.PodIPs,
		Conditions: slices.Clone(slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type != corev1.PodReady && c.Type != corev1.PodScheduled && c.Type != corev1.DisruptionTarget
		})),
		InitContainerStatuses: stripStatuses(pod.Status.InitContainerStatuses),
		ContainerStatuses:     stripStatuses(pod.Status.ContainerStatuses),
	}
	internPod(pod)
	return pod, nil
}

// isRead reports whether the operator, or its informer, reads an annotation.
func isRead(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return strings.HasSuffix(domain, "ray.io") && key != history.AnnotationEventsKey ||
		key == metav1.InitialEventsAnnotationKey || key == AnnotationVolcanoGroup
}

// stripContainers puts the main container first, as the variables that may identify it are dropped.
func stripContainers(pod *corev1.Pod) []corev1.Container {
	if len(pod.Spec.Containers) == 0 {
		return nil
	}
	main := MainContainer(pod)
	kept := make([]corev1.Container, 1, len(pod.Spec.Containers))
	kept[0] = corev1.Container{Name: main.Name, Ports: main.Ports}
	for _, name := range []string{rayspec.EnvAuthMode, rayspec.EnvUseTLS} {
		if env := rayspec.FindEnv(main.Env, name); env != nil {
			kept[0].Env = append(kept[0].Env, *env)
		}
	}
	for i := range pod.Spec.Containers {
		if name := pod.Spec.Containers[i].Name; name != main.Name {
			kept = append(kept, corev1.Container{Name: name})
		}
	}
	return kept
}

func stripStatuses(statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
	for i, s := range statuses {
		statuses[i] = corev1.ContainerStatus{
			Name:                 s.Name,
			State:                s.State,
			LastTerminationState: s.LastTerminationState,
			Ready:                s.Ready,
			RestartCount:         s.RestartCount,
		}
	}
	return statuses
}
