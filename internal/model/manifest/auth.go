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
		defaultEnv(container, envSecret(ray.EnvAuthToken, corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: rayspec.TokenSecretName(cluster)},
			Key:                  rayv1.AuthTokenKey,
		}))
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

// addCallerAuth gives a submitter the token of the head that it calls, also one that was set by hand.
func addCallerAuth(pod *corev1.PodSpec, container *corev1.Container, cluster *rayv1.RayCluster) {
	head, source := rayspec.HeadGroup(&cluster.Spec).Ray(), rayspec.TokenSourceOf(cluster)
	if rayspec.TokenAuth(cluster) || rayspec.AsksForToken(head) {
		defaultEnv(container, envValue(rayspec.EnvAuthMode, string(rayv1.AuthModeToken)))
	}
	// What is not sure to be the token must not hide one that the submitter's own template brings.
	hasOwn := len(container.EnvFrom) > 0 || rayspec.FindEnv(container.Env, rayspec.EnvTokenPath) != nil
	sure := source.IsCertain(head)
	switch keys := source.SecretKeys(); {
	case source.Literal != "":
		defaultEnv(container, envValue(ray.EnvAuthToken, literal(source.Literal)))
	case hasOwn && !sure, rayspec.FindEnv(container.Env, ray.EnvAuthToken) != nil:
	case len(keys) == 1:
		if !sure {
			keys[0].Optional = new(true)
		}
		setEnv(container, envSecret(ray.EnvAuthToken, keys[0]))
	case len(keys) > 1 && !source.Guessed:
		// Only the kubelet can tell which of these Secrets has it.
		container.EnvFrom = append(rayspec.TokenEnvFrom(head.DeepCopy()), container.EnvFrom...)
	}
	addAuth(pod, container, cluster)
}

// TokenBytes is the number of random bytes in a token that this operator or KubeRay makes.
const TokenBytes = 32
