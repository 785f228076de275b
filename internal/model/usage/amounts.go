package usage

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/limits"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// The resources that have a price. A GPU's may also go by its own name.
const (
	CPU    = "cpu"
	Memory = "memory"
	GPU    = "gpu"
)

// maxAmount is more than any node has, and keeps sums from overflowing.
const maxAmount = 1 << 48

// Amount is so much of a resource: bytes of memory, or thousandths of a CPU or GPU.
type Amount struct {
	Resource string `json:"resource"`
	Value    int64  `json:"value"`
}

// AmountsOf returns the resources that are counted, sorted by name. None is 0, not even the memory 100m.
func AmountsOf(resources corev1.ResourceList) (amounts []Amount) {
	for name, quantity := range resources {
		value := quantity.AsApproximateFloat64()
		if name != Memory {
			value *= 1000
		}
		if value > 0 && (name == CPU || name == Memory || rayspec.IsGPU(string(name))) {
			amounts = append(amounts, Amount{string(name), int64(math.Round(min(max(value, 1), maxAmount)))})
		}
	}
	slices.SortFunc(amounts, func(a, b Amount) int { return cmp.Compare(a.Resource, b.Resource) })
	return amounts
}

// Requests returns what the scheduler sets aside for a pod. During a resize, that is the larger of what each
// container wants and what it has, or what it has if the node can never give more.
func Requests(pod *corev1.Pod) corev1.ResourceList {
	pending := raypod.Condition(pod, corev1.PodResizePending)
	infeasible := pending != nil && pending.Reason == corev1.PodReasonInfeasible
	resized := func(wanted corev1.ResourceList, has *corev1.ResourceRequirements, allocated corev1.ResourceList,
	) corev1.ResourceList {
		if has == nil {
			return wanted
		}
		most := corev1.ResourceList{}
		maps.Copy(most, wanted)
		if infeasible {
			maps.Copy(most, has.Requests)
		}
		for _, list := range []corev1.ResourceList{has.Requests, allocated} {
			for name, quantity := range list {
				if quantity.Cmp(most[name]) > 0 {
					most[name] = quantity
				}
			}
		}
		return most
	}
	spec := pod.Spec
	spec.Containers, spec.InitContainers = slices.Clone(spec.Containers), slices.Clone(spec.InitContainers)
	for _, containers := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range containers {
			if status := raypod.ContainerStatus(pod, containers[i].Name); status != nil {
				resources := &containers[i].Resources
				resources.Requests = resized(resources.Requests, status.Resources, status.AllocatedResources)
			}
		}
	}
	return limits.PodRequests(&spec)
}
