package plan

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/kuberay"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// authMode returns which authentication a cluster's pods have. That settles what authOptions without
// a mode means: a token on a new cluster, but none on one that KubeRay started, or that ran without.
func authMode(cluster *rayv1.RayCluster, pods *podSet) rayv1.AuthMode {
	switch pod := cmp.Or(first(pods.own, active), first(pods.orphans, active)); {
	case pod == nil:
		return kuberay.RecordedAuth(cluster)
	case usesToken(pod):
		return rayv1.AuthModeToken
	}
	return rayv1.AuthModeDisabled
}

func usesToken(pod *corev1.Pod) bool { return turnsOn(raypod.MainContainer(pod), rayspec.EnvAuthMode) }

func usesTLS(pod *corev1.Pod) bool { return turnsOn(raypod.MainContainer(pod), rayspec.EnvUseTLS) }

func turnsOn(container *corev1.Container, variable string) bool {
	env := rayspec.FindEnv(container.Env, variable)
	return env != nil && !slices.Contains([]string{"disabled", "0", "false"}, strings.ToLower(env.Value))
}

// securityDrift compares the head, which must exist, with the spec's token and TLS. It returns the last
// field that the head does not follow, and a warning for each. Pods that differ in these cannot talk.
func (in *inputs) securityDrift() (path string, warnings []string) {
	template := rayspec.HeadGroup(&in.cluster.Spec).Ray()
	for _, setting := range []struct {
		path, variable string
		wanted         bool
	}{
		{"spec.authOptions", rayspec.EnvAuthMode, rayspec.TokenAuth(in.cluster)},
		{"spec.tlsOptions", rayspec.EnvUseTLS, rayspec.TLS(&in.cluster.Spec)},
	} {
		running := turnsOn(raypod.MainContainer(in.pods.head), setting.variable)
		inDefaults := rayspec.FindEnv(in.settings.Manifest.DefaultEnv, setting.variable) != nil
		var started string
		switch byHand := inDefaults || turnsOn(template, setting.variable); {
		case setting.wanted && !running:
			started = "without it, so it is unprotected and new workers cannot join"
		case running && !setting.wanted && !byHand:
			started = "with it, so new workers cannot join"
		default:
			continue
		}
		path = setting.path
		warnings = append(warnings, path+": the running head was started "+started+"; restart the pods")
	}
	return path, warnings
}
