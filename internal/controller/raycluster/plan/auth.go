package plan

import (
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
	switch running := slices.Concat(staying(pods.all), pods.orphans); {
	case len(running) == 0:
		return kuberay.RecordedAuth(cluster)
	case asksForToken(running[0]):
		return rayv1.AuthModeToken
	}
	return rayv1.AuthModeDisabled
}

func asksForToken(pod *corev1.Pod) bool {
	return turnsOn(raypod.MainContainer(pod), rayspec.EnvAuthMode)
}

func usesTLS(pod *corev1.Pod) bool { return turnsOn(raypod.MainContainer(pod), rayspec.EnvUseTLS) }

func turnsOn(container *corev1.Container, variable string) bool {
	env := rayspec.FindEnv(container.Env, variable)
	return env != nil && !slices.Contains([]string{"disabled", "0", "false"}, strings.ToLower(env.Value))
}

// warnAboutSecurity tells of running pods that are not protected as the spec says. Pods with and
// without a token, or TLS, cannot talk to each other.
func (p *planner) warnAboutSecurity() {
	spec, head := &p.cluster.Spec, p.pods.head()
	if spec.AuthOptions != nil && spec.AuthOptions.Mode == "" && p.cluster.Status.AuthMode == rayv1.AuthModeDisabled {
		p.warn("spec.authOptions.mode: is unset, and this cluster was started without a token, so it is open to all; set it to token and restart the pods")
	}
	if head == nil || terminating(head) {
		return
	}
	template := rayspec.HeadGroup(spec).Ray()
	compare := func(path, variable string, switchedOn bool) {
		running := turnsOn(raypod.MainContainer(head), variable)
		switch byHand := turnsOn(template, variable) || rayspec.FindEnv(p.options.Manifest.DefaultEnv, variable) != nil; {
		case switchedOn && !running:
			p.warn(path + ": the running head was started without it, so it is unprotected and new workers cannot join; restart the pods")
			p.securityChange = path
		case running && !switchedOn && !byHand:
			p.warn(path + ": the running head was started with it, so new workers cannot join; restart the pods")
			p.securityChange = path
		}
	}
	compare("spec.authOptions", rayspec.EnvAuthMode, rayspec.TokenAuth(p.cluster))
	compare("spec.tlsOptions", rayspec.EnvUseTLS, rayspec.TLS(spec))
	fromKubeRay := func(pod *corev1.Pod) bool {
		return raypod.ContainerStatus(pod, rayspec.KubeRayCertificateWait) != nil
	}
	if slices.ContainsFunc(p.pods.all, fromKubeRay) {
		p.warn("spec.tlsOptions: pods that KubeRay made hold certificates of 90 days, which Ray never reloads; restart them before those end")
	}
}

// warnIfReplaced tells of a token or CA that was deleted and made anew under running pods. Those
// hold the old one, and cannot talk to newer pods.
func (p *planner) warnIfReplaced(secret *corev1.Secret) {
	uses := asksForToken
	if secret.Name == rayspec.CASecretName(p.cluster) {
		uses = usesTLS
	}
	older := func(pod *corev1.Pod) bool {
		ray := raypod.RayStatus(pod)
		return uses(pod) && ray != nil && ray.State.Running != nil && ray.State.Running.StartedAt.Before(&secret.CreationTimestamp)
	}
	if slices.ContainsFunc(staying(p.pods.all), older) {
		p.warn("Secret " + secret.Name + " is newer than some running pods, which still use the one before it; restart them")
	}
}
