package manifest

import (
	"math"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// DisruptionBudgets returns a budget for the head and for each group that asks for one.
func DisruptionBudgets(cluster *rayv1.RayCluster) []*policyv1.PodDisruptionBudget {
	var budgets []*policyv1.PodDisruptionBudget
	for _, group := range rayspec.Groups(&cluster.Spec) {
		if group.Budget != nil {
			budgets = append(budgets, disruptionBudget(cluster, group))
		}
	}
	return budgets
}

// disruptionBudget works out a number of pods. Kubernetes takes maxUnavailable and percentages only
// for pods whose owner has a scale subresource, and would otherwise allow no eviction at all.
func disruptionBudget(cluster *rayv1.RayCluster, group rayspec.Group) *policyv1.PodDisruptionBudget {
	asked, pods := group.Budget, int(group.DesiredPods)
	needed := rayspec.Share(asked.MinAvailable, pods, true)
	if asked.MaxUnavailable != nil {
		needed = pods - rayspec.Share(asked.MaxUnavailable, pods, true)
	}
	name, selector := groupScope(cluster, group)
	labels := groupLabels(cluster, group)
	labels[rayv1.LabelManaged] = "true"
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: childOf(cluster, strings.ToLower(name), labels),
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:     &metav1.LabelSelector{MatchLabels: selector},
			MinAvailable: new(intstr.FromInt(max(0, min(needed, math.MaxInt32)))),
			// A pod that does not work must not hold up the drain of its node.
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}
}
