package validate

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

func asksKubernetesAuth(spec *rayv1.RayClusterSpec) bool {
	return spec.AuthOptions != nil && ptr.Deref(spec.AuthOptions.EnableK8sTokenAuth, false)
}

func (c *clusterCheck) checkAuth() {
	options := c.spec.AuthOptions
	if options == nil {
		return
	}
	if options.Mode == rayv1.AuthModeToken {
		c.needRay(52, "token authentication needs 2.52.0 or later")
	}
	if asksKubernetesAuth(c.spec) {
		c.needRay(55, "enableK8sTokenAuth needs 2.55.0 or later")
		c.forbidIf(options.Mode != rayv1.AuthModeToken || ptr.Deref(options.SecretName, "") != "",
			c.path.Child("authOptions", "enableK8sTokenAuth"), "needs mode token and no secretName")
	}
}

func (c *clusterCheck) needRay(minor uint, why string) {
	if !rayspec.RayAtLeast(c.spec, 2, minor) {
		c.add(field.Invalid(c.path.Child("rayVersion"), c.spec.RayVersion, why))
	}
}

func (c *clusterCheck) checkTLS() {
	if !rayspec.TLS(c.spec) {
		return
	}
	const reserved = "tlsOptions.enabled sets it"
	check := func(env []corev1.EnvVar, mounts []corev1.VolumeMount, container *field.Path) {
		for _, ours := range manifest.TLSEnv() {
			c.forbidEnv(env, container, reserved, ours.Name)
		}
		c.forbidMount(mounts, container, reserved, manifest.TLSVolume, manifest.TLSPath)
	}
	for _, group := range c.groups {
		check(group.Ray().Env, group.Ray().VolumeMounts, group.rayPath())
		c.forbidVolume(group, reserved, manifest.TLSVolume)
	}
	check(c.autoscalerOptions().Env, c.autoscalerOptions().VolumeMounts, c.path.Child("autoscalerOptions"))
}

// maxSharedRules bounds what a small object can grow into, as each group's policy repeats them.
const maxSharedRules = 1 << 20

func (c *clusterCheck) checkNetworkPolicy() {
	config, path := c.spec.NetworkPolicy, c.path.Child("networkPolicy")
	if config == nil {
		return
	}
	mode := ptr.Deref(config.Mode, rayv1.NetworkPolicyDenyAll)
	check := func(rules *rayv1.NetworkPolicyRules, path *field.Path) {
		if rules != nil {
			open := "mode " + string(mode) + " leaves this direction open"
			c.forbidIf(mode == rayv1.NetworkPolicyDenyAllEgress && len(rules.IngressRules) > 0, path.Child("ingressRules"), open)
			c.forbidIf(mode == rayv1.NetworkPolicyDenyAllIngress && len(rules.EgressRules) > 0, path.Child("egressRules"), open)
		}
	}
	check(config.Head, path.Child("head"))
	check(config.Worker, path.Child("worker"))
	if shared, _ := json.Marshal(config.Worker); len(shared)*len(c.workers()) > maxSharedRules {
		c.add(field.Forbidden(path.Child("worker"), "its copies for all worker groups may have 1 MiB together, as JSON"))
	}
	for i, own := range config.WorkerGroups {
		path := path.Child("workerGroups").Index(i)
		check(&own.NetworkPolicyRules, path)
		if !slices.ContainsFunc(c.workers(), func(g locatedGroup) bool { return g.Name == own.GroupName }) {
			c.add(field.NotFound(path.Child("groupName"), own.GroupName))
		}
	}
	for _, group := range c.workers() { // The name becomes part of a policy's.
		c.add(invalid(group.path.Child("groupName"), group.Name, validation.IsDNS1123Label(group.Name))...)
	}
}
