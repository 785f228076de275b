package validate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remora-ray/remora/internal/model/rayspec"
)

// These refuse what a template has of its own where a feature of the spec would put the same.

func (c *clusterCheck) forbidEnv(env []corev1.EnvVar, container *field.Path, why string, names ...string) {
	for _, name := range names {
		c.forbidIf(rayspec.FindEnv(env, name) != nil, container.Child("env").Key(name), why)
	}
}

func (c *clusterCheck) forbidMount(mounts []corev1.VolumeMount, container *field.Path, why, name, at string) {
	for i := range mounts {
		c.forbidIf(mounts[i].Name == name || rayspec.MountAt(mounts[i:i+1], at) != nil, container.Child("volumeMounts").Index(i), why)
	}
}

func (c *clusterCheck) forbidVolume(group locatedGroup, why, name string) {
	i := slices.IndexFunc(group.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })
	c.forbidIf(i >= 0, group.podPath().Child("volumes").Index(i), why)
}
