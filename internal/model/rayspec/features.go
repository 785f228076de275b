package rayspec

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// EnvAutoscalerV2 is how a head is told to run the second autoscaler.
const EnvAutoscalerV2 = "RAY_enable_autoscaler_v2"

// RayAtLeast reports whether rayVersion is known to be at least major.minor.
func RayAtLeast(spec *rayv1.RayClusterSpec, major, minor uint) bool {
	have, err := version.ParseGeneric(spec.RayVersion)
	return err == nil && have.AtLeast(version.MajorMinor(major, minor))
}

// RayBelow reports whether rayVersion is known to be below major.minor.
func RayBelow(spec *rayv1.RayClusterSpec, major, minor uint) bool {
	return RayAtLeast(spec, 0, 0) && !RayAtLeast(spec, major, minor)
}

// Autoscaling reports whether Ray's autoscaler runs beside the head.
func Autoscaling(spec *rayv1.RayClusterSpec) bool { return deref(spec.EnableInTreeAutoscaling) }

// AutoscalerVersion returns the version that the spec asks for, or nothing if Ray is left to pick.
func AutoscalerVersion(spec *rayv1.RayClusterSpec) rayv1.AutoscalerVersion {
	if chosen := deref(spec.AutoscalerOptions).Version; chosen != nil {
		return *chosen
	}
	switch env := FindEnv(HeadGroup(spec).Ray().Env, EnvAutoscalerV2); {
	case env == nil:
		return ""
	case env.Value == "1" || env.Value == "true":
		return rayv1.AutoscalerV2
	}
	return rayv1.AutoscalerV1
}

// UpgradeType returns how outdated pods are treated.
func UpgradeType(spec *rayv1.RayClusterSpec) rayv1.RayClusterUpgradeType {
	return cmp.Or(deref(deref(spec.UpgradeStrategy).Type), rayv1.RayClusterUpgradeNone)
}

// TLS reports whether the operator issues the cluster's certificates.
func TLS(spec *rayv1.RayClusterSpec) bool { return deref(deref(spec.TLSOptions).Enabled) }

// TokenAuth reports whether a cluster's callers need a token. Without authOptions they do if it was given
// the default token. With authOptions but no mode they do, unless the status records that its pods were
// started without: old and new pods could not talk otherwise.
func TokenAuth(cluster *rayv1.RayCluster) bool {
	options := cluster.Spec.AuthOptions
	switch {
	case options == nil:
		return HasDefaultToken(cluster)
	case options.Mode == "":
		return cluster.Status.AuthMode != rayv1.AuthModeDisabled
	}
	return options.Mode == rayv1.AuthModeToken
}

// KubernetesAuth reports whether Ray has the API server check tokens.
func KubernetesAuth(cluster *rayv1.RayCluster) bool {
	return TokenAuth(cluster) && deref(deref(cluster.Spec.AuthOptions).EnableK8sTokenAuth)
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

// ServesRayService reports whether a RayService made the cluster.
func ServesRayService(cluster *rayv1.RayCluster) bool {
	return cluster.Labels[rayv1.LabelOriginatedKind] == rayv1.KindRayService
}

func IsTrue(text string) bool { return strings.EqualFold(text, "true") }

// EnvUseTLS turns on TLS in each of Ray's processes.
const EnvUseTLS = "RAY_USE_TLS"
