package rayspec

import (
	"cmp"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// EnvStorageNamespace gives a head the prefix of its keys in Redis.
const EnvStorageNamespace = "RAY_external_storage_namespace"

// StorageNamespace returns the prefix of a cluster's keys in Redis.
func StorageNamespace(cluster *rayv1.RayCluster) string {
	return cmp.Or(NamedStorageNamespace(cluster), cluster.Status.StorageNamespace, string(cluster.UID))
}

// NamedStorageNamespace returns the prefix that the user chose, if any.
func NamedStorageNamespace(cluster *rayv1.RayCluster) string {
	return cmp.Or(deref(cluster.Spec.GcsFaultToleranceOptions).ExternalStorageNamespace,
		cluster.Annotations[rayv1.AnnotationStorageNamespace])
}

// KeepsClaim reports whether the spec, valid or not, says that the operator's claim is to outlive
// the cluster: by its policy, or by naming it as the user's own.
func KeepsClaim(cluster *rayv1.RayCluster) bool {
	storage := deref(deref(cluster.Spec.GcsFaultToleranceOptions).Storage)
	return deref(storage.DeletionPolicy) == rayv1.GcsStorageRetain || storage.ClaimName == DefaultClaimName(cluster)
}

// GcsBackend returns where the head keeps its state, or nothing without fault tolerance.
func GcsBackend(spec *rayv1.RayClusterSpec, annotations map[string]string) rayv1.GcsBackend {
	switch options := spec.GcsFaultToleranceOptions; {
	case options != nil && options.Backend == rayv1.GcsBackendRocksDB:
		return rayv1.GcsBackendRocksDB
	case options != nil || IsTrue(annotations[rayv1.AnnotationFaultTolerance]):
		return rayv1.GcsBackendRedis
	}
	return ""
}
