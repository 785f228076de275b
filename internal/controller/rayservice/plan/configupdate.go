package plan

import "github.com/remora-ray/remora/internal/model/manifest"

// This file is upgradeStrategy.serveConfigUpdate: NewCluster, which tries each config beside the running one.

// configNeedsNewCluster reports whether the spec's Serve config must not be sent to a member.
func (p *pass) configNeedsNewCluster(m *member) bool {
	if !p.triesConfigsAside() || p.config == nil || m == p.pending && !m.tookTraffic() {
		return false
	}
	r := readRecord(m.cluster.ConfigSecret)
	return r.Config != nil && !r.knows(p.config)
}

// readBackDiffers is configNeedsNewCluster for a record that has just been rebuilt from Ray's answer,
// which is never the spec's config to the letter.
func (p *pass) readBackDiffers(m *member) bool {
	return m == p.active && p.triesConfigsAside() && m.record.Config != nil &&
		readRecord(m.cluster.ConfigSecret).Config == nil && len(changedApplications(p.config, m.record.Config)) > 0
}

// triesConfigsAside reports whether serveConfigUpdate: NewCluster is in force.
func (p *pass) triesConfigsAside() bool { return p.strategy.configOnNewCluster && p.whyInPlace() == "" }

// whyInPlace tells why no cluster can be started beside the active one, if that is so. Stopping the
// active one to try a config would lose more requests than a broken config does.
func (p *pass) whyInPlace() string {
	switch claim := manifest.GivenGcsClaim(&p.service.Spec.RayClusterSpec); {
	case !p.strategy.upgrades:
		return "upgrades are off"
	case claim != "":
		return "two clusters cannot share the volume claim " + claim
	case p.hasQuota():
		return "Kueue admits only one cluster"
	}
	return ""
}
