package manifest

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// addCallerAuth gives a submitter the token of the head that it calls, also one that was set by hand.
func addCallerAuth(pod *corev1.PodSpec, container *corev1.Container, cluster *rayv1.RayCluster) {
	head, source := rayspec.HeadGroup(&cluster.Spec).Ray(), rayspec.TokenSourceOf(cluster)
	if rayspec.TokenAuth(cluster) || rayspec.AsksForToken(head) {
		defaultEnv(container, envValue(rayspec.EnvAuthMode, string(rayv1.AuthModeToken)))
	}
	// What is not sure to be the token must not hide one that the submitter's own template brings.
	hasOwn := len(container.EnvFrom) > 0 || rayspec.FindEnv(container.Env, rayspec.EnvTokenPath) != nil
	sure := !source.Guessed && source.Keys != rayspec.KeysOfEnvFrom(head.EnvFrom)
	switch keys := source.SecretKeys(); {
	case source.Literal != "":
		defaultEnv(container, envValue(ray.EnvAuthToken, literal(source.Literal)))
	case hasOwn && !sure, rayspec.FindEnv(container.Env, ray.EnvAuthToken) != nil:
	case len(keys) == 1:
		if !sure {
			keys[0].Optional = new(true)
		}
		setEnv(container, corev1.EnvVar{Name: ray.EnvAuthToken, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &keys[0]}})
	case len(keys) > 1 && !source.Guessed:
		// Only the kubelet can tell which of these Secrets has it.
		others := func(from corev1.EnvFromSource) bool { return rayspec.TokenKey(from) == "" }
		container.EnvFrom = append(slices.DeleteFunc(head.DeepCopy().EnvFrom, others), container.EnvFrom...)
	}
	addAuth(pod, container, cluster)
}
