package validate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remora-ray/remora/internal/model/rayspec"
)

// These refuse what a template has of its own where a feature of the spec would put the same.

func (v *clusterValidator) forbidEnv(env []corev1.EnvVar, container *field.Path, why string, names ...string) {
	for _, name := range names {
		v.forbidIf(rayspec.FindEnv(env, name) != nil, container.Child("env").Key(name), why)
	}
}

func (v *clusterValidator) forbidMount(mounts []corev1.VolumeMount, container *field.Path, why, name, at string) {
	for i := range mounts {
		v.forbidIf(mounts[i].Name == name || rayspec.MountAt(mounts[i:i+1], at) != nil,
			container.Child("volumeMounts").Index(i), why)
	}
}

func (v *clusterValidator) forbidVolume(group locatedGroup, why, name string) {
	i := slices.IndexFunc(group.Template.Spec.Volumes, func(own corev1.Volume) bool { return own.Name == name })
	v.forbidIf(i >= 0, group.podPath().Child("volumes").Index(i), why)
}
