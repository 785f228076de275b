package manifest

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/rayspec"
)

// RayUser is the ID of the user in Ray's own images.
const RayUser int64 = 1000

// Restricted returns the least that the restricted level of Pod Security asks of a container.
func Restricted() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

// withoutRoot returns a restricted context with the user of a group's Ray, or nil if that may be root.
func withoutRoot(group rayspec.Group) *corev1.SecurityContext {
	own, shared := deref(group.Ray().SecurityContext), deref(group.Template.Spec.SecurityContext)
	if !deref(cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot)) {
		return nil
	}
	security := Restricted()
	security.RunAsUser = cmp.Or(own.RunAsUser, shared.RunAsUser)
	security.RunAsGroup = cmp.Or(own.RunAsGroup, shared.RunAsGroup)
	return security.DeepCopy()
}

// sidecarSecurity keeps a pod within the restricted level if its Ray container is written for that.
// For any other it returns nil, as KubeRay sets nothing.
func (b *podBuilder) sidecarSecurity(image string) *corev1.SecurityContext {
	ray, security := deref(b.group.Ray().SecurityContext), withoutRoot(b.group)
	mayEscalate := ray.AllowPrivilegeEscalation == nil || *ray.AllowPrivilegeEscalation
	if security == nil || mayEscalate || !slices.Contains(deref(ray.Capabilities).Drop, "ALL") {
		return nil
	}
	// The kubelet refuses an image whose user is root or a name. OpenShift assigns one, and refuses ours.
	proven := image == b.ray().Image || deref(deref(b.pod.Spec.SecurityContext).RunAsNonRoot)
	if security.RunAsUser == nil && !proven && !b.options.Routes {
		security.RunAsUser = new(RayUser)
	}
	return security
}
