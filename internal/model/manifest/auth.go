package manifest

import (
	"path"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// addAuth gives a container of pod what it needs to call a cluster that asks for a token.
func addAuth(pod *corev1.PodSpec, container *corev1.Container, cluster *rayv1.RayCluster) {
	if !rayspec.TokenAuth(cluster) {
		return
	}
	defaultEnv(container, envValue(rayspec.EnvAuthMode, string(rayv1.AuthModeToken)))
	if !rayspec.KubernetesAuth(cluster) {
		defaultEnv(container, corev1.EnvVar{Name: ray.EnvAuthToken, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: rayspec.TokenSecretName(cluster)}, Key: rayv1.AuthTokenKey,
		}}})
		return
	}
	defaultEnv(container, envValue(ray.EnvKubernetesAuth, "true"))
	mountVolume(pod, container,
		corev1.VolumeMount{Name: "ray-token", MountPath: path.Dir(ray.KubernetesTokenFile), ReadOnly: true},
		corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: path.Base(ray.KubernetesTokenFile)}},
		}}})
}

// TokenSecret returns the Secret for a cluster's token, without the token, or nil if none is needed.
func TokenSecret(cluster *rayv1.RayCluster) *corev1.Secret {
	name := rayspec.TokenSecretName(cluster)
	if name == "" || deref(deref(cluster.Spec.AuthOptions).SecretName) != "" {
		return nil
	}
	return &corev1.Secret{ObjectMeta: childOf(cluster, name, clusterLabel(cluster)), Type: corev1.SecretTypeOpaque}
}
