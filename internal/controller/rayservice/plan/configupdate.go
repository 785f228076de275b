package plan

import (
	"github.com/remora-ray/remora/internal/model/manifest"
)

// This file is upgradeStrategy.serveConfigUpdate: NewCluster, which starts a cluster for each Serve config.

// configNeedsNewCluster reports whether the spec's Serve config must not be sent to a cluster.
func (in *inputs) configNeedsNewCluster(m member) bool {
	if !in.newClusterPerConfig() || in.specConfig == nil || m.role == rolePending && !m.tookTraffic() {
		return false
	}
	stored := readServeConfig(m.cluster.ConfigSecret)
	return stored.Current != nil && !stored.has(in.specConfig)
}

// recoveredConfigDiffers is configNeedsNewCluster for a config that has just been recovered from Ray's
// answer, and so never equals the spec's byte for byte.
func (in *inputs) recoveredConfigDiffers(m member) bool {
	return m.role == roleActive && in.newClusterPerConfig() &&
		m.config.Current != nil && readServeConfig(m.cluster.ConfigSecret).Current == nil &&
		len(changedApplications(in.specConfig, m.config.Current)) > 0
}

func (in *inputs) newClusterPerConfig() bool {
	return in.strategy.configOnNewCluster && in.whyInPlace() == ""
}

// whyInPlace tells why no cluster can be started beside the active one, if that is so. Stopping the
// active one to try a config would lose more requests than a broken config does.
func (in *inputs) whyInPlace() string {
	switch claim := manifest.GivenGcsClaim(&in.service.Spec.RayClusterSpec); {
	case !in.strategy.upgrades:
		return "upgrades are off"
	case claim != "":
		return "two clusters cannot share the volume claim " + claim
	case in.admittedAsAWhole:
		return "Kueue admits only one cluster"
	}
	return ""
}
