package rayspec

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// Variables of Ray's that more than one package reads or sets.
const (
	// EnvAutoscalerV2 is how a head is told to run the second autoscaler.
	EnvAutoscalerV2 = "RAY_enable_autoscaler_v2"
	// EnvUseTLS turns on TLS in each of Ray's processes.
	EnvUseTLS = "RAY_USE_TLS"
	// EnvInstanceID tells the autoscaler which pod a Ray node is.
	EnvInstanceID = "RAY_CLOUD_INSTANCE_ID"
)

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
	env := FindEnv(HeadGroup(spec).Ray().Env, EnvAutoscalerV2)
	switch {
	case env == nil:
		return ""
	case IsEnabled(env):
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

// ServesRayService reports whether a RayService made the cluster.
func ServesRayService(cluster *rayv1.RayCluster) bool {
	return OriginKind(cluster) == rayv1.KindRayService
}

// IsTrue reads a boolean in an annotation or a start parameter, in any case of letters.
func IsTrue(text string) bool { return strings.EqualFold(text, "true") }

// ServiceUpgrades reports whether a new cluster may replace a RayService's active one. The operator's
// settings decide for a spec that names no strategy, and whether the incremental one is available.
func ServiceUpgrades(service *rayv1.RayService, byDefault, incremental bool) bool {
	switch kind := deref(deref(service.Spec.UpgradeStrategy).Type); kind {
	case "":
		return byDefault
	case rayv1.RayServiceIncremental:
		return incremental
	default:
		return kind == rayv1.RayServiceNewCluster
	}
}

// OriginKind returns RayJob or RayService if one made the cluster, and RayCluster otherwise.
func OriginKind(cluster *rayv1.RayCluster) string {
	if kind := cluster.Labels[rayv1.LabelOriginatedKind]; kind == rayv1.KindRayJob || kind == rayv1.KindRayService {
		return kind
	}
	return rayv1.KindRayCluster
}
