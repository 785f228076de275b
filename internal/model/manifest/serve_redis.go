package manifest

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// envGivenNamespace holds a storage namespace that comes from a Secret or ConfigMap, so that
// Kubernetes can append to it.
const envGivenNamespace = "REMORA_STORAGE_NAMESPACE"

// SeparateRedisKeys appends a new cluster's name to the storage namespace, wherever its spec sets
// one. The default, the cluster's UID, is its own already.
func SeparateRedisKeys(cluster *rayv1.RayCluster) {
	if rayspec.GcsBackend(&cluster.Spec, cluster.Annotations) != rayv1.GcsBackendRedis {
		return
	}
	suffix := "-" + cluster.Name
	if options := cluster.Spec.GcsFaultToleranceOptions; options != nil && options.ExternalStorageNamespace != "" {
		options.ExternalStorageNamespace += suffix
	}
	if cluster.Annotations[rayv1.AnnotationStorageNamespace] != "" {
		cluster.Annotations[rayv1.AnnotationStorageNamespace] += suffix
	}
	ray := rayspec.HeadGroup(&cluster.Spec).Ray()
	for i, env := range slices.Backward(ray.Env) {
		switch {
		case env.Name != rayspec.EnvStorageNamespace:
			continue
		case env.ValueFrom == nil:
			ray.Env[i].Value += suffix
		default:
			ray.Env = slices.Replace(ray.Env, i, i+1,
				corev1.EnvVar{Name: envGivenNamespace, ValueFrom: env.ValueFrom},
				envValue(rayspec.EnvStorageNamespace, "$("+envGivenNamespace+")"+suffix))
		}
		return // Of several, the last one counts.
	}
}
