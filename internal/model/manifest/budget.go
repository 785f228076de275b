package manifest

import (
	"math"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// WantsDisruptionBudgets reports whether DisruptionBudgets would return any.
func WantsDisruptionBudgets(spec *rayv1.RayClusterSpec) bool {
	return spec.HeadGroupSpec.DisruptionBudget != nil ||
		slices.ContainsFunc(spec.WorkerGroupSpecs, func(group rayv1.WorkerGroupSpec) bool { return group.DisruptionBudget != nil })
}

// DisruptionBudgets returns a budget for the head and for each group that asks for one.
func DisruptionBudgets(cluster *rayv1.RayCluster) []*policyv1.PodDisruptionBudget {
	var budgets []*policyv1.PodDisruptionBudget
	if asked := cluster.Spec.HeadGroupSpec.DisruptionBudget; asked != nil {
		budgets = append(budgets, disruptionBudget(cluster, HeadGroup(&cluster.Spec), asked, 1))
	}
	for i := range cluster.Spec.WorkerGroupSpecs {
		if group := &cluster.Spec.WorkerGroupSpecs[i]; group.DisruptionBudget != nil {
			budgets = append(budgets, disruptionBudget(cluster, WorkerGroup(group), group.DisruptionBudget, Replicas(group)*Hosts(group)))
		}
	}
	return budgets
}

// disruptionBudget works out a number of pods. Kubernetes takes maxUnavailable and percentages only
// for pods whose owner has a scale subresource, and would otherwise allow no eviction at all.
func disruptionBudget(cluster *rayv1.RayCluster, group Group, asked *rayv1.DisruptionBudget, pods int64) *policyv1.PodDisruptionBudget {
	needed := Share(asked.MinAvailable, int(pods), true)
	if asked.MaxUnavailable != nil {
		needed = int(pods) - Share(asked.MaxUnavailable, int(pods), true)
	}
	name, selector := groupScope(cluster, group)
	labels := overlay(standardLabels(cluster), map[string]string{rayv1.LabelGroup: group.Name, rayv1.LabelManaged: "true"})
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: childOf(cluster, strings.ToLower(name), labels),
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:     &metav1.LabelSelector{MatchLabels: selector},
			MinAvailable: new(intstr.FromInt32(int32(max(0, min(needed, math.MaxInt32))))), //nolint:gosec // It is clamped.
			// A pod that does not work must not hold up the drain of its node.
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}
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
