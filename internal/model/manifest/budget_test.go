package manifest

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/remora-ray/remora/test/fixture"
)

func TestABudgetIsAlwaysANumberOfPods(t *testing.T) {
	for budget, want := range map[string][2]int32{
		"maxUnavailable: 0":   {1, 10},
		"maxUnavailable: 3":   {0, 7},
		"maxUnavailable: 25%": {0, 7},
		"maxUnavailable: 99":  {0, 0},
		"minAvailable: 25%":   {1, 3},
		"minAvailable: 1":     {1, 1},
	} {
		cluster := fixture.ClusterWith(t, "", "disruptionBudget: {"+budget+"}", "")
		group := &cluster.Spec.WorkerGroupSpecs[0]
		group.GroupName, group.Replicas, group.NumOfHosts = "GPU", new(int32(5)), 2
		pods := []*corev1.Pod{headOf(cluster, Options{}), workerOf(cluster, Options{})}
		for i, got := range DisruptionBudgets(cluster) {
			if *got.Spec.MinAvailable != intstr.FromInt32(want[i]) || got.Spec.MaxUnavailable != nil ||
				got.Name != []string{"c-head", "c-workers-gpu"}[i] {
				t.Errorf("%s: got %s with %+v, want %d", budget, got.Name, got.Spec, want[i])
			}
			for key, value := range got.Spec.Selector.MatchLabels {
				if pods[i].Labels[key] != value {
					t.Errorf("%s does not select its pod by %s", got.Name, key)
				}
			}
		}
	}
}
