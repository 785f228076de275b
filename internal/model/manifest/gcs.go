package manifest

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// Where the rocksdb backend keeps the head's state.
const (
	GcsVolume = "gcs-storage"
	GcsPath   = "/data/gcs"
)

func (b *podBuilder) addFaultTolerance() {
	backend := rayspec.GcsBackend(&b.cluster.Spec, b.cluster.Annotations)
	if !b.group.IsHead {
		if backend != "" {
			// Workers must outlast the start of a new head.
			defaultEnv(b.ray(), envValue("RAY_gcs_rpc_server_reconnect_timeout_s", "600"))
		}
		return
	}

	b.pod.Annotations[rayv1.AnnotationFaultTolerance] = strconv.FormatBool(backend != "")
	switch backend {
	case rayv1.GcsBackendRedis:
		b.pod.Annotations[rayv1.AnnotationStorageNamespace] = rayspec.StorageNamespace(b.cluster)
		addRedisEnv(b.ray(), b.cluster)
	case rayv1.GcsBackendRocksDB:
		setEnv(b.ray(), envValue("RAY_gcs_storage", string(backend)), envValue("RAY_gcs_storage_path", GcsPath))
		mountVolume(&b.pod.Spec, b.ray(),
			corev1.VolumeMount{
				Name:      GcsVolume,
				MountPath: GcsPath,
				SubPath:   deref(b.cluster.Spec.GcsFaultToleranceOptions.Storage).SubPath,
			},
			corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{
				ClaimName: rayspec.GcsClaimName(b.cluster),
			}})
	}
}

func addRedisEnv(container *corev1.Container, cluster *rayv1.RayCluster) {
	defaultEnv(container, envValue(rayspec.EnvStorageNamespace, rayspec.StorageNamespace(cluster)))
	options := cluster.Spec.GcsFaultToleranceOptions.DeepCopy()
	if options == nil {
		if password, ok := cluster.Spec.HeadGroupSpec.RayStartParams["redis-password"]; ok {
			defaultEnv(container, envValue("REDIS_PASSWORD", password))
		}
		return
	}
	setEnv(container, envValue(rayspec.EnvRedisAddress, options.RedisAddress))
	if user := options.RedisUsername; user != nil {
		setEnv(container, corev1.EnvVar{Name: "REDIS_USERNAME", Value: user.Value, ValueFrom: user.ValueFrom})
	}
	if password := options.RedisPassword; password != nil {
		setEnv(container, corev1.EnvVar{Name: "REDIS_PASSWORD", Value: password.Value, ValueFrom: password.ValueFrom})
	}
}

func redisParams(cluster *rayv1.RayCluster) map[string]string {
	params, options := map[string]string{}, deref(cluster.Spec.GcsFaultToleranceOptions)
	if options.RedisUsername != nil {
		params["redis-username"] = "$REDIS_USERNAME"
	}
	if options.RedisPassword != nil {
		params["redis-password"] = "$REDIS_PASSWORD"
	}
	return params
}

// GcsClaim returns the claim for the head's state, or nil if the operator is not to make one.
// A claim that is to be retained has no owner.
func GcsClaim(cluster *rayv1.RayCluster) *corev1.PersistentVolumeClaim {
	if rayspec.GcsClaimName(cluster) == "" || GivenGcsClaim(&cluster.Spec) != "" {
		return nil
	}
	storage := deref(cluster.Spec.GcsFaultToleranceOptions.Storage)
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: childOf(cluster, rayspec.DefaultClaimName(cluster), clusterLabel(cluster)),
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes:      slices.Clone(storage.AccessModes),
			StorageClassName: storage.StorageClassName,
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceStorage: *cmp.Or(storage.Size, new(resource.MustParse("1Gi"))),
			}},
		},
	}
	if len(claim.Spec.AccessModes) == 0 {
		claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	}
	if rayspec.KeepsClaim(cluster) {
		claim.OwnerReferences = nil
	}
	return claim
}

// GivenGcsClaim names the user's own claim on which a head keeps its state, if the spec has one.
func GivenGcsClaim(spec *rayv1.RayClusterSpec) string {
	if rayspec.GcsBackend(spec, nil) != rayv1.GcsBackendRocksDB {
		return ""
	}
	return deref(spec.GcsFaultToleranceOptions.Storage).ClaimName
}
