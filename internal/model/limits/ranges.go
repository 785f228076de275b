package limits

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Ranges are the LimitRanges of one namespace, as the API server stores them.
type Ranges []corev1.LimitRange

// A bound is a LimitRange's minimum, maximum or ratio.
type bound struct {
	amount resource.Quantity
	// from names the LimitRange. It is empty where there is no bound.
	from string
}

func (b bound) set() bool { return b.from != "" }

type bounds struct{ least, most, ratio bound }

// bounds returns the tightest of all LimitRanges.
func (r Ranges) bounds(kind corev1.LimitType, name corev1.ResourceName) (b bounds) {
	for i := range r {
		tighten := func(b *bound, amounts corev1.ResourceList, direction int) {
			if amount, found := amounts[name]; found && (!b.set() || amount.Cmp(b.amount) == direction) {
				*b = bound{amount.DeepCopy(), r[i].Name}
			}
		}
		for _, item := range r[i].Spec.Limits {
			if item.Type == kind {
				tighten(&b.least, item.Min, 1)
				tighten(&b.most, item.Max, -1)
				tighten(&b.ratio, item.MaxLimitRequestRatio, -1)
			}
		}
	}
	return b
}

// Names lists the resources that the LimitRanges bound, or give a limit.
func (r Ranges) Names() sets.Set[corev1.ResourceName] {
	names := sets.New[corev1.ResourceName]()
	for i := range r {
		for _, item := range r[i].Spec.Limits {
			for _, amounts := range []corev1.ResourceList{item.Min, item.Max, item.MaxLimitRequestRatio, item.Default} {
				names.Insert(slices.Collect(maps.Keys(amounts))...)
			}
		}
	}
	return names
}

// Defaulted returns a pod with the requests and limits that the API server would fill in.
func (r Ranges) Defaulted(pod *corev1.PodSpec) *corev1.PodSpec {
	pod = pod.DeepCopy()
	for _, container := range containers(pod) {
		resources := &container.Resources
		resources.Requests = EffectiveRequests(*resources)
		for i := range r {
			for _, item := range r[i].Spec.Limits {
				if item.Type == corev1.LimitTypeContainer {
					resources.Requests = under(item.DefaultRequest, resources.Requests)
					resources.Limits = under(item.Default, resources.Limits)
				}
			}
		}
	}
	return pod
}

func under(defaults, given corev1.ResourceList) corev1.ResourceList {
	list := corev1.ResourceList{}
	maps.Copy(list, defaults)
	maps.Copy(list, given)
	return list
}

// A Violation is why a pod would be refused.
type Violation struct {
	// Container is empty if it is about the pod's total.
	Container string
	Resource  corev1.ResourceName
	// Text goes on from the name of the container or the pod, and has the numbers.
	Text string
}

// Check returns what the LimitRanges would refuse in a pod.
func (r Ranges) Check(pod *corev1.PodSpec) (found []Violation) {
	pod = r.Defaulted(pod)
	total := corev1.ResourceRequirements{Requests: PodRequests(pod), Limits: podLimits(pod)}
	for _, name := range sets.List(r.Names()) {
		for _, container := range containers(pod) {
			text := r.bounds(corev1.LimitTypeContainer, name).violation(container.Resources, name)
			request := container.Resources.Requests[name]
			if limit, limited := container.Resources.Limits[name]; text == "" && limited && request.Cmp(limit) > 0 {
				text = fmt.Sprintf("requests %s of %s, and a LimitRange gives it a limit of %s", &request, name, &limit)
			}
			if text != "" {
				found = append(found, Violation{container.Name, name, text})
			}
		}
		if text := r.bounds(corev1.LimitTypePod, name).violation(total, name); text != "" {
			found = append(found, Violation{"", name, text})
		}
	}
	return found
}

func (b bounds) violation(resources corev1.ResourceRequirements, name corev1.ResourceName) string {
	request, requested := resources.Requests[name]
	limit, limited := resources.Limits[name]
	most := larger(request, limit)
	switch {
	case b.least.set() && (!requested || request.Cmp(b.least.amount) < 0):
		return fmt.Sprintf("requests %s of %s, and LimitRange %s wants at least %s",
			&request, name, b.least.from, &b.least.amount)
	case b.least.set() && limited && limit.Cmp(b.least.amount) < 0: // In a pod where only some containers have one.
		return fmt.Sprintf("is limited to %s of %s, and LimitRange %s wants at least %s",
			&limit, name, b.least.from, &b.least.amount)
	case b.most.set() && most.Cmp(b.most.amount) > 0:
		return fmt.Sprintf("needs %s of %s, and LimitRange %s allows at most %s",
			&most, name, b.most.from, &b.most.amount)
	case b.most.set() && !limited:
		return fmt.Sprintf("has no limit on %s, and LimitRange %s wants one of at most %s",
			name, b.most.from, &b.most.amount)
	case b.ratio.set() && (request.IsZero() || limit.IsZero()):
		return fmt.Sprintf("lacks a request or a limit of %s, and LimitRange %s wants both", name, b.ratio.from)
	case b.ratio.set() && exceedsRatio(request, limit, b.ratio.amount):
		return fmt.Sprintf("requests %s of %s with a limit of %s, and LimitRange %s allows a ratio of at most %g",
			&request, name, &limit, b.ratio.from, b.ratio.amount.AsApproximateFloat64())
	}
	return ""
}

// exceedsRatio rounds as the API server does, to which 1100m over 1 is more than 1.1.
func exceedsRatio(request, limit, ratio resource.Quantity) bool {
	return float64(limit.MilliValue())/float64(request.MilliValue())*1000 > float64(ratio.MilliValue())
}

func larger(a, b resource.Quantity) resource.Quantity {
	if a.Cmp(b) < 0 {
		return b
	}
	return a
}

func smaller(a, b resource.Quantity) resource.Quantity {
	if a.Cmp(b) > 0 {
		return b
	}
	return a
}
