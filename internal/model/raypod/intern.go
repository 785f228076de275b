package raypod

import (
	"unique"

	corev1 "k8s.io/api/core/v1"
)

// internPod lets pods share the strings that repeat among them. That saves memory, and a reconcile of a
// large cluster finds those strings in the CPU's cache.
func internPod(pod *corev1.Pod) {
	pod.Labels, pod.Annotations = internMap(pod.Labels), internMap(pod.Annotations)
	intern(&pod.Namespace, &pod.GenerateName, &pod.Spec.ServiceAccountName, &pod.Spec.SchedulerName)
	intern(&pod.Spec.RestartPolicy)
	intern(&pod.Status.Phase)
	for i := range pod.OwnerReferences {
		owner := &pod.OwnerReferences[i]
		intern(&owner.APIVersion, &owner.Kind, &owner.Name)
		intern(&owner.UID)
	}
	for i := range pod.Spec.Containers {
		intern(&pod.Spec.Containers[i].Name)
	}
	for i := range pod.Status.Conditions {
		condition := &pod.Status.Conditions[i]
		intern(&condition.Type)
		intern(&condition.Status)
	}
}

func internMap(original map[string]string) map[string]string {
	if len(original) == 0 {
		return nil
	}
	shared := make(map[string]string, len(original))
	for key, value := range original {
		intern(&key, &value)
		shared[key] = value
	}
	return shared
}

// intern keeps no handle, so nothing outlives the pods. The price is a new copy after each collection.
func intern[S ~string](texts ...*S) {
	for _, text := range texts {
		*text = S(unique.Make(string(*text)).Value())
	}
}
