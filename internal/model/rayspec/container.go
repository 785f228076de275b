package rayspec

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// FindEnv returns the entry of a name that takes effect, which is the last, or nil.
func FindEnv(env []corev1.EnvVar, name string) *corev1.EnvVar {
	for i := range slices.Backward(env) {
		if env[i].Name == name {
			return &env[i]
		}
	}
	return nil
}

// IsEnabled reports whether a variable, which may be nil, turns on one of Ray's switches.
func IsEnabled(env *corev1.EnvVar) bool {
	return env != nil && (env.Value == "1" || env.Value == "true")
}

// HasValue reports whether a variable, which may be nil, has a value or a source for one.
func HasValue(env *corev1.EnvVar) bool {
	return env != nil && (env.Value != "" || env.ValueFrom != nil)
}

// MountAt returns the mount at a path, or nil.
func MountAt(mounts []corev1.VolumeMount, at string) *corev1.VolumeMount {
	for i := range mounts {
		if path.Clean(mounts[i].MountPath) == at {
			return &mounts[i]
		}
	}
	return nil
}
