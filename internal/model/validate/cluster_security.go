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

func (v *clusterValidator) validateAuth() {
	options := v.spec.AuthOptions
	if options == nil {
		return
	}
	if options.Mode == rayv1.AuthModeToken {
		v.needRay(52, "token authentication needs 2.52.0 or later")
	}
	if asksKubernetesAuth(v.spec) {
		v.needRay(55, "enableK8sTokenAuth needs 2.55.0 or later")
		v.forbidIf(options.Mode != rayv1.AuthModeToken || ptr.Deref(options.SecretName, "") != "",
			v.path.Child("authOptions", "enableK8sTokenAuth"), "needs mode token and no secretName")
	}
}

func (v *clusterValidator) needRay(minor uint, why string) {
	v.invalidIf(!rayspec.RayAtLeast(v.spec, 2, minor), v.path.Child("rayVersion"), v.spec.RayVersion, why)
}

func (v *clusterValidator) validateTLS() {
	if !rayspec.TLS(v.spec) {
		return
	}
	const reserved = "tlsOptions.enabled sets it"
	validate := func(env []corev1.EnvVar, mounts []corev1.VolumeMount, container *field.Path) {
		for _, ours := range manifest.TLSEnv() {
			v.forbidEnv(env, container, reserved, ours.Name)
		}
		v.forbidMount(mounts, container, reserved, manifest.TLSVolume, manifest.TLSPath)
	}
	for _, group := range v.groups {
		validate(group.Ray().Env, group.Ray().VolumeMounts, group.rayPath())
		v.forbidVolume(group, reserved, manifest.TLSVolume)
	}
	validate(v.autoscalerOptions().Env, v.autoscalerOptions().VolumeMounts, v.path.Child("autoscalerOptions"))
}

// maxSharedRules bounds what a small object can grow into, as each group's policy repeats them.
const maxSharedRules = 1 << 20

func (v *clusterValidator) validateNetworkPolicy() {
	config, path := v.spec.NetworkPolicy, v.path.Child("networkPolicy")
	if config == nil {
		return
	}
	mode := ptr.Deref(config.Mode, rayv1.NetworkPolicyDenyAll)
	validate := func(rules *rayv1.NetworkPolicyRules, path *field.Path) {
		if rules != nil {
			open := "mode " + string(mode) + " leaves this direction open"
			v.forbidIf(mode == rayv1.NetworkPolicyDenyAllEgress && len(rules.IngressRules) > 0,
				path.Child("ingressRules"), open)
			v.forbidIf(mode == rayv1.NetworkPolicyDenyAllIngress && len(rules.EgressRules) > 0,
				path.Child("egressRules"), open)
		}
	}
	validate(config.Head, path.Child("head"))
	validate(config.Worker, path.Child("worker"))
	shared, _ := json.Marshal(config.Worker) // It came from JSON.
	v.forbidIf(len(shared)*len(v.workers()) > maxSharedRules,
		path.Child("worker"), "its copies for all worker groups may have 1 MiB together, as JSON")
	for i, own := range config.WorkerGroups {
		path := path.Child("workerGroups").Index(i)
		validate(&own.NetworkPolicyRules, path)
		if !slices.ContainsFunc(v.workers(), func(g locatedGroup) bool { return g.Name == own.GroupName }) {
			v.add(field.NotFound(path.Child("groupName"), own.GroupName))
		}
	}
	for _, group := range v.workers() { // The name becomes part of a policy's.
		v.add(invalid(group.path.Child("groupName"), group.Name, validation.IsDNS1123Label(group.Name))...)
	}
}
