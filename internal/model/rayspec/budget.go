package rayspec

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// WantsDisruptionBudgets reports whether DisruptionBudgets would return any.
func WantsDisruptionBudgets(spec *rayv1.RayClusterSpec) bool {
	return spec.HeadGroupSpec.DisruptionBudget != nil ||
		slices.ContainsFunc(spec.WorkerGroupSpecs, func(group rayv1.WorkerGroupSpec) bool { return group.DisruptionBudget != nil })
}

// Share resolves a valid number or percentage of total. Nil gives zero.
func Share(amount *intstr.IntOrString, total int, roundUp bool) int {
	share, _ := intstr.GetScaledValueFromIntOrPercent(amount, total, roundUp)
	return share
}

// IsZeroShare reports whether an amount is written as 0 or 0%.
func IsZeroShare(amount *intstr.IntOrString) bool {
	return amount != nil && Share(amount, 100, true) == 0
}
