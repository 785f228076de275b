package manifest

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remora-ray/remora/internal/model/rayspec"
)

func envValue(name, value string) corev1.EnvVar { return corev1.EnvVar{Name: name, Value: value} }

func envField(name, fieldPath string) corev1.EnvVar {
	return corev1.EnvVar{
		Name:      name,
		ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: fieldPath}},
	}
}

func envSecret(name string, key corev1.SecretKeySelector) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &key}}
}

func envLabel(name, label string) corev1.EnvVar {
	return envField(name, "metadata.labels['"+label+"']")
}

// setEnv appends entries, which then win over the user's.
func setEnv(container *corev1.Container, env ...corev1.EnvVar) {
	container.Env = append(container.Env, env...)
}

// defaultEnv appends the entries that the container lacks.
func defaultEnv(container *corev1.Container, env ...corev1.EnvVar) {
	for _, entry := range env {
		if rayspec.FindEnv(container.Env, entry.Name) == nil {
			setEnv(container, *entry.DeepCopy())
		}
	}
}

// mountVolume mounts a volume, unless the container has something at that path already. A volume
// of the same name in the pod is used in its place.
func mountVolume(
	pod *corev1.PodSpec, container *corev1.Container, mount corev1.VolumeMount, source corev1.VolumeSource,
) {
	if rayspec.MountAt(container.VolumeMounts, mount.MountPath) != nil {
		return
	}
	container.VolumeMounts = append(container.VolumeMounts, mount)
	if !slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }) {
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: mount.Name, VolumeSource: source})
	}
}

func containerNamed(containers []corev1.Container, name string) *corev1.Container {
	for i := range containers {
		if containers[i].Name == name {
			return &containers[i]
		}
	}
	return nil
}

func cpuAndMemory(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(cpu),
		corev1.ResourceMemory: resource.MustParse(memory),
	}
}

func fixedResources(cpu, memory string) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: cpuAndMemory(cpu, memory), Limits: cpuAndMemory(cpu, memory)}
}

// limitOrRequest returns a resource's limit, or its request if the limit is zero or unset.
func limitOrRequest(container *corev1.Container, name corev1.ResourceName) resource.Quantity {
	if limit := container.Resources.Limits[name]; !limit.IsZero() {
		return limit
	}
	return container.Resources.Requests[name]
}
