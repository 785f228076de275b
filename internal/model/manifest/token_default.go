package manifest

import (
	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// GetsDefaultToken reports whether a new cluster with this spec is given a token, as far as the spec shows.
func GetsDefaultToken(spec *rayv1.RayClusterSpec, options Options) bool {
	return spec.AuthOptions == nil && !options.NoDefaultToken && !rayspec.SetsAuthByHand(spec, options.DefaultEnv)
}

// GetsDefaultPolicies reports whether a new cluster with this spec has a token from its authOptions, and is
// given the NetworkPolicies that go with the default token.
func GetsDefaultPolicies(spec *rayv1.RayClusterSpec, options Options) bool {
	return spec.AuthOptions != nil && spec.AuthOptions.Mode != rayv1.AuthModeDisabled && !options.NoDefaultToken
}

// shareDefaultToken gives the token to the template's other containers that run Ray's image. They were
// written for an open cluster, and may call it. A job's sidecar submitter is one of them.
func (b *podBuilder) shareDefaultToken() {
	if !rayspec.HasDefaultToken(b.cluster) {
		return
	}
	for _, containers := range [][]corev1.Container{b.pod.Spec.InitContainers, b.pod.Spec.Containers[1:]} {
		for i := range containers {
			if containers[i].Image == b.ray().Image {
				addAuth(&b.pod.Spec, &containers[i], b.cluster)
			}
		}
	}
}
