package limits

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Usage returns what a defaulted pod takes of a quota, under each name that a quota may have for it.
func Usage(pod *corev1.PodSpec) corev1.ResourceList {
	one := *resource.NewQuantity(1, resource.DecimalSI)
	usage := corev1.ResourceList{corev1.ResourcePods: one, "count/pods": one}
	for name, amount := range PodRequests(pod) {
		usage["requests."+name] = amount
		if slices.Contains(standard, name) {
			usage[name] = amount
		}
	}
	for name, amount := range podLimits(pod) {
		if slices.Contains(standard, name) {
			usage["limits."+name] = amount
		}
	}
	return usage
}

// standard are the resources whose limit may differ from their request.
var standard = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}

// Unstated returns what a quota wants every container to state, and one of a defaulted pod does not.
func Unstated(quota *corev1.ResourceQuota, pod *corev1.PodSpec) (found []Violation) {
	if pod.Resources != nil || !Covers(quota, pod) {
		return nil
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		for _, container := range containers(pod) {
			switch resources := container.Resources; {
			case has(quota.Spec.Hard, "limits."+name) && !has(resources.Limits, name):
				found = append(found, Violation{container.Name, name,
					"has no limit on " + string(name) + ", and ResourceQuota " + quota.Name + " wants one"})
			case (has(quota.Spec.Hard, name) || has(quota.Spec.Hard, "requests."+name)) &&
				!has(resources.Requests, name):
				found = append(found, Violation{container.Name, name,
					"has no request of " + string(name) + ", and ResourceQuota " + quota.Name + " wants one"})
			}
		}
	}
	return found
}

func has(list corev1.ResourceList, name corev1.ResourceName) bool {
	_, found := list[name]
	return found
}

type scopeTerm = corev1.ScopedResourceSelectorRequirement

// Covers reports whether a quota's scopes take in a defaulted pod. An unknown scope does not.
func Covers(quota *corev1.ResourceQuota, pod *corev1.PodSpec) bool {
	var terms []scopeTerm
	for _, scope := range quota.Spec.Scopes {
		terms = append(terms, scopeTerm{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if selector := quota.Spec.ScopeSelector; selector != nil {
		terms = append(terms, selector.MatchExpressions...)
	}
	return !slices.ContainsFunc(terms, func(term scopeTerm) bool { return !inScope(term, pod) })
}

func inScope(term scopeTerm, pod *corev1.PodSpec) bool {
	switch term.ScopeName {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return (pod.ActiveDeadlineSeconds != nil) == (term.ScopeName == corev1.ResourceQuotaScopeTerminating)
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		requests := PodRequests(pod)
		bestEffort := requests.Cpu().IsZero() && requests.Memory().IsZero()
		return bestEffort == (term.ScopeName == corev1.ResourceQuotaScopeBestEffort)
	case corev1.ResourceQuotaScopePriorityClass:
		listed, classed := slices.Contains(term.Values, pod.PriorityClassName), pod.PriorityClassName != ""
		return map[corev1.ScopeSelectorOperator]bool{
			corev1.ScopeSelectorOpIn: listed, corev1.ScopeSelectorOpNotIn: !listed,
			corev1.ScopeSelectorOpExists: classed, corev1.ScopeSelectorOpDoesNotExist: !classed,
		}[term.Operator]
	}
	return false
}
