package manifest

import (
	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

func headOf(cluster *rayv1.RayCluster, options Options) *corev1.Pod {
	return Pod(cluster, rayspec.HeadGroup(&cluster.Spec), options)
}

func workerOf(cluster *rayv1.RayCluster, options Options) *corev1.Pod {
	return Pod(cluster, rayspec.WorkerGroup(&cluster.Spec.WorkerGroupSpecs[0]), options)
}

func envNames(container *corev1.Container) (names []string) {
	for _, env := range container.Env {
		names = append(names, env.Name)
	}
	return names
}

func mountedVolumes(container *corev1.Container) (names []string) {
	for _, mount := range container.VolumeMounts {
		names = append(names, mount.Name)
	}
	return names
}
