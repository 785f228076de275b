package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/manifest"
)

// withAuthMode returns a copy of the cluster whose status says which authentication its pods have.
// That settles what authOptions without a mode means: a token on a new cluster, but none on one
// that KubeRay started, or that ran without before.
func withAuthMode(cluster *rayv1.RayCluster, pods *podSet) *rayv1.RayCluster {
	settled := *cluster
	settled.Status = *cluster.Status.DeepCopy()
	writtenByKubeRay := cluster.Status.LastUpdateTime != nil && meta.FindStatusCondition(cluster.Status.Conditions, rayv1.ConditionReady) == nil
	switch running := staying(pods.all); {
	case len(running) > 0 && asksForToken(running[0]):
		settled.Status.AuthMode = rayv1.AuthModeToken
	case len(running) > 0:
		settled.Status.AuthMode = rayv1.AuthModeDisabled
	case writtenByKubeRay:
		settled.Status.AuthMode = rayv1.AuthModeDisabled
		if options := cluster.Spec.AuthOptions; options != nil && options.Mode == rayv1.AuthModeToken {
			settled.Status.AuthMode = rayv1.AuthModeToken
		}
	}
	return &settled
}

func asksForToken(pod *corev1.Pod) bool {
	return len(pod.Spec.Containers) > 0 && slices.ContainsFunc(pod.Spec.Containers[0].Env, func(env corev1.EnvVar) bool {
		return env.Name == manifest.EnvAuthMode && env.Value != string(rayv1.AuthModeDisabled)
	})
}

// warnIfOpen tells of a cluster that looks protected and is not.
func (p *plan) warnIfOpen() {
	options := p.cluster.Spec.AuthOptions
	if options == nil || options.Mode == rayv1.AuthModeDisabled || p.cluster.Status.AuthMode != rayv1.AuthModeDisabled {
		return
	}
	if options.Mode == "" {
		p.warn("spec.authOptions.mode: is unset, and this cluster was started without a token, so it is open to all; set it to token and restart the pods")
	} else if len(p.pods.all) > 0 {
		p.warn("spec.authOptions.mode: the running pods were started without a token, so the cluster is open until they are restarted")
	}
}
