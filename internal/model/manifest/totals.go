package manifest

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/limits"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// Totals is what some pods ask for.
type Totals struct{ CPU, Memory, GPU, TPU resource.Quantity }

// DesiredResources sums the containers of a cluster's wanted pods, with those that the operator adds.
func DesiredResources(cluster *rayv1.RayCluster, options Options) Totals {
	var totals Totals
	for _, group := range rayspec.Groups(&cluster.Spec) {
		totals.addPods(cluster, group, group.DesiredPods, options)
	}
	return totals
}

// PodResources is what one pod of a group asks for, but for sidecars from the operator's config.
func PodResources(cluster *rayv1.RayCluster, group rayspec.Group) Totals {
	var totals Totals
	totals.addPods(cluster, group, 1, Options{})
	return totals
}

func (t *Totals) addPods(cluster *rayv1.RayCluster, group rayspec.Group, pods int64, options Options) {
	for _, containers := range [][]corev1.Container{group.Template.Spec.Containers, options.sidecars(group)} {
		for i := range containers {
			t.add(containers[i].Resources, pods)
		}
	}
	if group.IsHead && rayspec.Autoscaling(&cluster.Spec) {
		t.add(autoscalerResources(cluster.Spec.AutoscalerOptions), pods)
	}
	if collector := deref(cluster.Spec.HistoryServerOptions).CollectorOptions; collector != nil {
		t.add(collectorResources(collector), pods)
	}
}

func (t *Totals) add(resources corev1.ResourceRequirements, times int64) {
	for name, quantity := range limits.EffectiveRequests(resources) {
		quantity = quantity.DeepCopy()
		quantity.Mul(times)
		switch {
		case name == corev1.ResourceCPU:
			t.CPU.Add(quantity)
		case name == corev1.ResourceMemory:
			t.Memory.Add(quantity)
		case name == rayspec.ResourceTPU:
			t.TPU.Add(quantity)
		case rayspec.IsGPU(string(name)):
			t.GPU.Add(quantity)
		}
	}
}
