package manifest

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

func TestTheDrainComesBeforeTheTemplatesOwnHookAndGracePeriod(t *testing.T) {
	cluster := clusterWith(t, "", "", "lifecycle: {postStart: {sleep: {seconds: 1}}, preStop: {exec: {command: [ray, stop]}}}")
	if pod := workerOf(cluster, Options{}); pod.Spec.TerminationGracePeriodSeconds != nil || len(pod.Spec.Containers[0].Lifecycle.PreStop.Exec.Command) != 2 {
		t.Errorf("without a timeout the pod is %+v", pod.Spec)
	}

	group := &cluster.Spec.WorkerGroupSpecs[0]
	group.DrainTimeoutSeconds = new(int32(600))
	for grace, want := range map[*int64]int64{nil: 630, new(int64(5)): 605} {
		group.Template.Spec.TerminationGracePeriodSeconds = grace
		pod := workerOf(cluster, Options{})
		hooks := pod.Spec.Containers[0].Lifecycle
		words := hooks.PreStop.Exec.Command
		if got := *pod.Spec.TerminationGracePeriodSeconds; got != want || hooks.PostStart == nil || !slices.Equal(words[len(words)-3:], []string{"600", "ray", "stop"}) {
			t.Errorf("got %d s of grace and the hooks %+v, want %d s", got, hooks, want)
		}
	}
}

func TestOnlyTheDrainTimeoutShapesPodsAndKubeRayWouldSeeNoNewField(t *testing.T) {
	budget := &rayv1.DisruptionBudget{MinAvailable: new(intstr.FromInt32(1))}
	hashes := func(edit func(*rayv1.RayClusterSpec)) [4]string {
		spec := &clusterWith(t, "", "", "").Spec
		edit(spec)
		return [4]string{rayspec.RecreateHash(spec), rayspec.TemplateHash(spec, rayspec.Groups(spec)[0]), rayspec.TemplateHash(spec, rayspec.Groups(spec)[1]), ServiceClusterHash(spec)}
	}
	plain := hashes(func(*rayv1.RayClusterSpec) {})
	if got := hashes(func(spec *rayv1.RayClusterSpec) {
		spec.UpgradeStrategy = &rayv1.RayClusterUpgradeStrategy{RollingUpdate: &rayv1.RollingUpdate{}}
		spec.IdleShutdown, spec.HeadGroupSpec.DisruptionBudget = &rayv1.IdleShutdown{AfterSeconds: 1}, budget
		spec.WorkerGroupSpecs[0].DisruptionBudget, spec.WorkerGroupSpecs[0].DrainTimeoutSeconds = budget, new(int32(0))
	}); got != plain {
		t.Errorf("got %v, want %v", got, plain)
	}
	got := hashes(func(spec *rayv1.RayClusterSpec) { spec.WorkerGroupSpecs[0].DrainTimeoutSeconds = new(int32(1)) })
	if got[0] != plain[0] || got[1] != plain[1] || got[2] == plain[2] || got[3] == plain[3] {
		t.Errorf("got %v from %v, want only the workers' and a service's hash changed", got, plain)
	}
}

func TestABudgetIsAlwaysANumberOfPods(t *testing.T) {
	for budget, want := range map[string][2]int32{
		"maxUnavailable: 0":   {1, 10},
		"maxUnavailable: 3":   {0, 7},
		"maxUnavailable: 25%": {0, 7},
		"maxUnavailable: 99":  {0, 0},
		"minAvailable: 25%":   {1, 3},
		"minAvailable: 1":     {1, 1},
	} {
		cluster := clusterWith(t, "", "disruptionBudget: {"+budget+"}", "")
		group := &cluster.Spec.WorkerGroupSpecs[0]
		group.GroupName, group.Replicas, group.NumOfHosts = "GPU", new(int32(5)), 2
		pods := []*corev1.Pod{headOf(cluster, Options{}), workerOf(cluster, Options{})}
		for i, got := range DisruptionBudgets(cluster) {
			if *got.Spec.MinAvailable != intstr.FromInt32(want[i]) || got.Spec.MaxUnavailable != nil || got.Name != []string{"c-head", "c-workers-gpu"}[i] {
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
