package rayspec

import (
	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// ServiceUpgrades reports whether a new cluster may replace a RayService's active one. The operator's
// settings decide for a spec that names no strategy, and whether the incremental one is available.
func ServiceUpgrades(service *rayv1.RayService, byDefault, incremental bool) bool {
	switch deref(deref(service.Spec.UpgradeStrategy).Type) {
	case "":
		return byDefault
	case rayv1.RayServiceIncremental:
		return incremental
	case rayv1.RayServiceNewCluster:
		return true
	default:
		return false
	}
}
