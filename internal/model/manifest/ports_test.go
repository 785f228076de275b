package manifest

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// A spec has room for about this many ports, and its Service is built on every reconcile.
func BenchmarkAHeadServiceWithFiftyThousandPorts(b *testing.B) {
	var ray corev1.Container
	for port := range int32(50_000) {
		ray.Ports = append(ray.Ports, corev1.ContainerPort{ContainerPort: port + 1})
	}
	cluster := &rayv1.RayCluster{}
	cluster.Spec.HeadGroupSpec.Template.Spec.Containers = []corev1.Container{ray}
	for b.Loop() {
		HeadService(cluster, nil, Options{})
	}
}
