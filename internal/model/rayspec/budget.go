package rayspec

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// WantsDisruptionBudgets reports whether the head or any group asks for a PodDisruptionBudget.
func WantsDisruptionBudgets(spec *rayv1.RayClusterSpec) bool {
	return slices.ContainsFunc(Groups(spec), func(group Group) bool { return group.Budget != nil })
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
