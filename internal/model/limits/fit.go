package limits

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// scratchDisk is for a container that has to name an amount of local disk, and keeps nothing there.
var scratchDisk = resource.MustParse("512Mi")

// Fit resizes the named containers, and only in the resources for which the pod would be refused. None
// goes below both its request and half its limit: a refusal says more than a container that is starved.
func (r Ranges) Fit(pod *corev1.PodSpec, names ...string) {
	if len(r) == 0 || len(names) == 0 {
		return
	}
	violations := r.Check(pod)
	for _, name := range standard {
		if !slices.ContainsFunc(violations, func(v Violation) bool { return v.Resource == name }) {
			continue
		}
		for _, container := range containers(pod) {
			if slices.Contains(names, container.Name) {
				r.resize(pod, container, name)
			}
		}
	}
}

func (r Ranges) resize(pod *corev1.PodSpec, container *corev1.Container, name corev1.ResourceName) {
	resources := &container.Resources
	request, limit := resources.Requests[name], resources.Limits[name]
	if limit.IsZero() {
		request, limit = scratchDisk, scratchDisk
	}
	// If Ray has no limit, the pod's is ours alone.
	if least := r.bounds(corev1.LimitTypePod, name).least.amount; least.Cmp(podLimits(r.Defaulted(pod))[name]) > 0 {
		limit = larger(limit, least)
	}
	limit = r.Nearest(pod, container.Name, name, limit, smaller(request, share(limit, 2, name)))
	request = r.Nearest(pod, container.Name, name, smaller(request, limit), smaller(request, limit))
	// Raising the request keeps the headroom that the limit was chosen for.
	for _, kind := range []corev1.LimitType{corev1.LimitTypeContainer, corev1.LimitTypePod} {
		if ratio := r.bounds(kind, name).ratio; ratio.set() && exceedsRatio(request, limit, ratio.amount) {
			request = share(limit, ratio.amount.AsApproximateFloat64(), name)
			if exceedsRatio(request, limit, ratio.amount) {
				request.Add(step(name))
			}
		}
	}
	resources.Requests = under(resources.Requests, corev1.ResourceList{name: smaller(request, limit)})
	resources.Limits = under(resources.Limits, corev1.ResourceList{name: limit})
}

// Nearest returns the amount nearest to wish that a container may have beside the others of its pod,
// but no less than floor.
func (r Ranges) Nearest(
	pod *corev1.PodSpec, container string, name corev1.ResourceName, wish, floor resource.Quantity,
) resource.Quantity {
	own, whole := r.bounds(corev1.LimitTypeContainer, name), r.bounds(corev1.LimitTypePod, name)
	others := &corev1.PodSpec{}
	isIt := func(other corev1.Container) bool { return other.Name == container }
	runs := slices.ContainsFunc(pod.Containers, isIt)
	if runs {
		others = r.Defaulted(pod)
		others.Containers = slices.DeleteFunc(others.Containers, isIt)
		others.InitContainers = slices.DeleteFunc(others.InitContainers, func(other corev1.Container) bool {
			return other.RestartPolicy == nil
		})
	}
	if own.most.set() {
		wish = smaller(wish, own.most.amount)
	}
	if whole.most.set() {
		whole.most.amount.Sub(podLimits(others)[name])
		wish = smaller(wish, whole.most.amount)
	}
	if whole.least.set() && runs {
		whole.least.amount.Sub(PodRequests(others)[name])
		if own.most.set() { // The others must make up the rest.
			whole.least.amount = smaller(whole.least.amount, own.most.amount)
		}
		wish = larger(wish, whole.least.amount)
	}
	return larger(wish, larger(floor, own.least.amount))
}

// share divides an amount, and rounds up to a step.
func share(amount resource.Quantity, parts float64, name corev1.ResourceName) resource.Quantity {
	result := step(name)
	result.Mul(int64(math.Ceil(float64(amount.MilliValue()) / float64(result.MilliValue()) / parts)))
	return result
}

func step(name corev1.ResourceName) resource.Quantity {
	if name == corev1.ResourceCPU {
		return *resource.NewMilliQuantity(1, resource.DecimalSI)
	}
	return *resource.NewQuantity(1<<20, resource.BinarySI)
}
