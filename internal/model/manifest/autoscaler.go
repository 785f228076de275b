package manifest

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// EnvAutoscalerCommand holds the default command, for an autoscaler whose command is replaced.
const EnvAutoscalerCommand = "KUBERAY_GEN_AUTOSCALER_START_CMD"

const autoscalerCommand = "ray kuberay-autoscaler --cluster-name $(RAY_CLUSTER_NAME) " +
	"--cluster-namespace $(RAY_CLUSTER_NAMESPACE)"

func (b *podBuilder) selectAutoscalerVersion() {
	version := deref(b.cluster.Spec.AutoscalerOptions).Version
	if !rayspec.Autoscaling(&b.cluster.Spec) || version == nil {
		return
	}
	if b.group.IsHead {
		setEnv(b.ray(), envValue(rayspec.EnvAutoscalerV2, strconv.FormatBool(*version == rayv1.AutoscalerV2)))
	}
	if *version == rayv1.AutoscalerV2 {
		b.pod.Spec.RestartPolicy = corev1.RestartPolicyNever // It takes each pod for one Ray node.
	}
}

func (b *podBuilder) addAutoscaler() {
	if !b.group.IsHead || !rayspec.Autoscaling(&b.cluster.Spec) {
		return
	}
	options := deref(b.cluster.Spec.AutoscalerOptions.DeepCopy())
	autoscaler := corev1.Container{
		Name:            rayspec.AutoscalerContainer,
		Image:           cmp.Or(deref(options.Image), b.ray().Image),
		ImagePullPolicy: cmp.Or(deref(options.ImagePullPolicy), corev1.PullIfNotPresent),
		Command:         b.options.shell(),
		Args:            []string{autoscalerCommand},
		Resources:       autoscalerResources(&options),
		EnvFrom:         options.EnvFrom,
		Env: append(clusterIdentityEnv(),
			envField("RAY_HEAD_POD_NAME", "metadata.name"),
			envValue("KUBERAY_CRD_VER", rayv1.GroupVersion.Version),
			envValue(EnvAutoscalerCommand, autoscalerCommand)),
	}
	autoscaler.SecurityContext = cmp.Or(options.SecurityContext, b.sidecarSecurity(autoscaler.Image))
	if options.Resources == nil {
		b.sized = append(b.sized, rayspec.AutoscalerContainer)
	}
	if len(options.Command) > 0 {
		autoscaler.Command = options.Command
	}
	if len(options.Args) > 0 {
		autoscaler.Args = options.Args
	}
	b.secure(&autoscaler)
	autoscaler.VolumeMounts = append(autoscaler.VolumeMounts, options.VolumeMounts...)
	if len(options.EnvFrom) == 0 { // It may hold credentials, which inherited ones would hide.
		inheritCredentials(&autoscaler, b.group.Ray().DeepCopy(), options.Env)
	}
	setEnv(&autoscaler, options.Env...)
	b.shareLogs(&autoscaler)

	b.pod.Spec.Containers = append(b.pod.Spec.Containers, autoscaler)
	b.pod.Spec.ServiceAccountName = rayspec.ServiceAccountName(b.cluster)
}

// credentialFamilies are the variable that turns on TLS or a token, and the prefix of its settings.
var credentialFamilies = []struct{ enable, prefix string }{
	{rayspec.EnvUseTLS, "RAY_TLS_"},
	{rayspec.EnvAuthMode, ray.EnvAuthToken},
}

// inheritCredentials hands the autoscaler the TLS or token settings that a user wrote for the head
// alone, with the mounts that they point into. Without them it would wait for the head for ever.
func inheritCredentials(autoscaler, head *corev1.Container, given []corev1.EnvVar) {
	for _, family := range credentialFamilies {
		hasOwn := rayspec.FindEnv(slices.Concat(autoscaler.Env, given), family.enable) != nil
		if hasOwn || rayspec.FindEnv(head.Env, family.enable) == nil {
			continue
		}
		for _, env := range head.Env {
			if env.Name != family.enable && !strings.HasPrefix(env.Name, family.prefix) {
				continue
			}
			setEnv(autoscaler, env)
			for _, mount := range head.VolumeMounts {
				at := path.Clean(mount.MountPath)
				if strings.HasPrefix(env.Value+"/", at+"/") && rayspec.MountAt(autoscaler.VolumeMounts, at) == nil {
					autoscaler.VolumeMounts = append(autoscaler.VolumeMounts, mount)
				}
			}
		}
	}
}

// AutoscalerAccount returns the head's ServiceAccount, or nil if its template names one.
func AutoscalerAccount(cluster *rayv1.RayCluster) *corev1.ServiceAccount {
	if cluster.Spec.HeadGroupSpec.Template.Spec.ServiceAccountName != "" {
		return nil
	}
	return &corev1.ServiceAccount{
		ObjectMeta: childOf(cluster, rayspec.ServiceAccountName(cluster), standardLabels(cluster)),
	}
}

// AutoscalerRole returns the autoscaler's rights, which all code on the head shares. Rights on pods
// cannot be narrowed to a label, so writing them is left out for a Ray that never does.
func AutoscalerRole(cluster *rayv1.RayCluster) *rbacv1.Role {
	role := &rbacv1.Role{
		ObjectMeta: childOf(cluster, rayspec.AutoscalerRoleName(cluster), standardLabels(cluster)),
		Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get", "list", "watch"}},
			{
				APIGroups:     []string{rayv1.GroupVersion.Group},
				Resources:     []string{"rayclusters"},
				ResourceNames: []string{cluster.Name},
				Verbs:         []string{"get", "patch"},
			},
		},
	}
	if !rayspec.RayBelow(&cluster.Spec, 2, 55) || deref(cluster.Spec.AutoscalerOptions).Image != nil {
		patch := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"patch"}}
		if resizesPods(cluster) {
			patch.Resources = append(patch.Resources, "pods/resize")
		}
		role.Rules = append(role.Rules, patch)
	}
	return role
}

// resizesPods decides on a right that the built-in edit role lacks. The chart's admission policy
// checks who adds the annotation.
func resizesPods(cluster *rayv1.RayCluster) bool {
	return cluster.Annotations[rayv1.AnnotationResizePods] != ""
}

// ExcessRight names a right in a Role that the cluster's autoscaler has no use for, if there is one.
func ExcessRight(role *rbacv1.Role, cluster *rayv1.RayCluster) string {
	useful := map[schema.GroupResource][]string{
		{Resource: "pods"}: {"get", "list", "watch", "patch"},
		{Group: rayv1.GroupVersion.Group, Resource: "rayclusters"}: {"get", "list", "watch", "patch"},
	}
	if resizesPods(cluster) {
		useful[schema.GroupResource{Resource: "pods/resize"}] = []string{"patch"}
	}
	for _, rule := range role.Rules {
		for _, group := range rule.APIGroups {
			for _, name := range rule.Resources {
				resource := schema.GroupResource{Group: group, Resource: name}
				for _, verb := range rule.Verbs {
					if !slices.Contains(useful[resource], verb) {
						return verb + " " + resource.String()
					}
				}
			}
		}
	}
	return ""
}

// AutoscalerBinding gives that Role to the head's ServiceAccount.
func AutoscalerBinding(cluster *rayv1.RayCluster) *rbacv1.RoleBinding {
	name := rayspec.AutoscalerRoleName(cluster)
	return &rbacv1.RoleBinding{
		ObjectMeta: childOf(cluster, name, standardLabels(cluster)),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
		Subjects: []rbacv1.Subject{{
			Kind:      rbacv1.ServiceAccountKind,
			Namespace: cluster.Namespace,
			Name:      rayspec.ServiceAccountName(cluster),
		}},
	}
}

func autoscalerResources(options *rayv1.AutoscalerOptions) corev1.ResourceRequirements {
	return *cmp.Or(deref(options).Resources, new(fixedResources("500m", "512Mi")))
}
