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
	if asked := cluster.Spec.HeadGroupSpec.DisruptionBudget; asked != nil {
		budgets = append(budgets, disruptionBudget(cluster, rayspec.HeadGroup(&cluster.Spec), asked, 1))
	}
	for i := range cluster.Spec.WorkerGroupSpecs {
		if group := &cluster.Spec.WorkerGroupSpecs[i]; group.DisruptionBudget != nil {
			budgets = append(budgets, disruptionBudget(cluster, rayspec.WorkerGroup(group), group.DisruptionBudget, rayspec.DesiredPods(group)))
		}
	}
	return budgets
}

// disruptionBudget works out a number of pods. Kubernetes takes maxUnavailable and percentages only
// for pods whose owner has a scale subresource, and would otherwise allow no eviction at all.
func disruptionBudget(cluster *rayv1.RayCluster, group rayspec.Group, asked *rayv1.DisruptionBudget, pods int64) *policyv1.PodDisruptionBudget {
	needed := rayspec.Share(asked.MinAvailable, int(pods), true)
	if asked.MaxUnavailable != nil {
		needed = int(pods) - rayspec.Share(asked.MaxUnavailable, int(pods), true)
	}
	name, selector := groupScope(cluster, group)
	labels := rayspec.Overlay(standardLabels(cluster), map[string]string{rayv1.LabelGroup: group.Name, rayv1.LabelManaged: "true"})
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
