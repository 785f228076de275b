// Package limits counts a pod's resources as Kubernetes does, and holds them against a namespace's
// LimitRanges and ResourceQuotas. It is pure.
package limits

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
)

// EffectiveRequests takes each request, or the limit where there is none, as the API server does.
func EffectiveRequests(resources corev1.ResourceRequirements) corev1.ResourceList {
	return under(resources.Limits, resources.Requests)
}

// PodRequests returns what a scheduler or a quota counts for a pod.
func PodRequests(pod *corev1.PodSpec) corev1.ResourceList {
	requests := peak(pod, EffectiveRequests)
	if whole := pod.Resources; whole != nil {
		// The pod's limit stands in for its request only where no container asks.
		maps.Copy(requests, EffectiveRequests(corev1.ResourceRequirements{Limits: whole.Limits, Requests: requests}))
		maps.Copy(requests, whole.Requests)
	}
	total := corev1.ResourceList{}
	Add(total, requests, 1)
	Add(total, pod.Overhead, 1)
	return total
}

func podLimits(pod *corev1.PodSpec) corev1.ResourceList {
	limits := peak(pod, func(resources corev1.ResourceRequirements) corev1.ResourceList { return resources.Limits })
	if whole := pod.Resources; whole != nil {
		maps.Copy(limits, whole.Limits)
	}
	return limits
}

// peak returns the most that runs at any one time.
func peak(pod *corev1.PodSpec, of func(corev1.ResourceRequirements) corev1.ResourceList) corev1.ResourceList {
	running, most := corev1.ResourceList{}, corev1.ResourceList{}
	for i := range pod.InitContainers {
		container := &pod.InitContainers[i]
		if policy := container.RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
			Add(running, of(container.Resources), 1)
			continue
		}
		meanwhile := corev1.ResourceList{}
		Add(meanwhile, of(container.Resources), 1)
		Add(meanwhile, running, 1)
		raise(most, meanwhile)
	}
	for i := range pod.Containers {
		Add(running, of(pod.Containers[i].Resources), 1)
	}
	raise(running, most)
	return running
}

// Add adds each to total so many times. It leaves out amounts of zero.
func Add(total, each corev1.ResourceList, times int64) {
	for name, amount := range each {
		amount = amount.DeepCopy()
		amount.Mul(times)
		if !amount.IsZero() {
			sum := total[name].DeepCopy()
			sum.Add(amount)
			total[name] = sum
		}
	}
}

func raise(list, floor corev1.ResourceList) {
	for name, amount := range floor {
		if amount.Cmp(list[name]) > 0 {
			list[name] = amount
		}
	}
}

func containers(pod *corev1.PodSpec) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{pod.Containers, pod.InitContainers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}
