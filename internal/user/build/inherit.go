package build

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// inherit gives a new group's pod the claims, Secrets and tolerations that the head and all workers have.
// With no worker group, it cannot be told which of them are for the head alone.
func inherit(pod *corev1.PodSpec, cluster *rayv1.RayClusterSpec) {
	if len(cluster.WorkerGroupSpecs) == 0 {
		return
	}
	ray := &pod.Containers[0]
	pod.Tolerations = inAll(cluster, func(g rayspec.Group) []corev1.Toleration { return g.Template.Spec.Tolerations })
	ray.EnvFrom = slices.DeleteFunc(
		inAll(cluster, func(g rayspec.Group) []corev1.EnvFromSource { return g.Ray().EnvFrom }),
		func(source corev1.EnvFromSource) bool { return source.SecretRef == nil })
	ray.Env = slices.DeleteFunc(
		inAll(cluster, func(g rayspec.Group) []corev1.EnvVar { return g.Ray().Env }),
		func(v corev1.EnvVar) bool { return v.ValueFrom == nil || v.ValueFrom.SecretKeyRef == nil })

	mounts := inAll(cluster, func(g rayspec.Group) []corev1.VolumeMount { return g.Ray().VolumeMounts })
	for _, volume := range inAll(cluster, func(g rayspec.Group) []corev1.Volume { return g.Template.Spec.Volumes }) {
		own := slices.DeleteFunc(slices.Clone(mounts), func(m corev1.VolumeMount) bool { return m.Name != volume.Name })
		if volume.PersistentVolumeClaim != nil && len(own) > 0 {
			pod.Volumes, ray.VolumeMounts = append(pod.Volumes, volume), append(ray.VolumeMounts, own...)
		}
	}
}

// inAll returns the entries that are in the list of every group.
func inAll[T any](cluster *rayv1.RayClusterSpec, list func(rayspec.Group) []T) []T {
	shared := slices.Clone(list(rayspec.HeadGroup(cluster)))
	for _, group := range rayspec.Groups(cluster) {
		shared = slices.DeleteFunc(shared, func(entry T) bool {
			return !slices.ContainsFunc(list(group), func(other T) bool { return reflect.DeepEqual(entry, other) })
		})
	}
	return shared
}
