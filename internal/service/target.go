package service

import (
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
	"github.com/remora-ray/remora/internal/manifest"
	"github.com/remora-ray/remora/internal/takeover"
)

// fit is how close a cluster is to the spec.
type fit int

const (
	fitNone fit = iota
	// fitShort is a cluster that only lacks worker groups from the end of the spec.
	fitShort
	fitExact
)

func (p *pass) fitOf(m *member) fit {
	if m.cluster == nil {
		return fitNone
	}
	spec, stamp := p.service.Spec.RayClusterSpec, m.cluster.Annotations[rayv1.AnnotationClusterHash]
	if manifest.ServiceClusterHash(&spec) == stamp {
		return fitExact
	}
	if groups := stampedGroups(m.cluster.RayCluster); groups < len(spec.WorkerGroupSpecs) {
		spec.WorkerGroupSpecs = spec.WorkerGroupSpecs[:groups]
		if manifest.ServiceClusterHash(&spec) == stamp {
			return fitShort
		}
	}
	return fitNone
}

func stampedGroups(cluster *rayv1.RayCluster) int {
	if groups, err := strconv.Atoi(cluster.Annotations[rayv1.AnnotationWorkerGroups]); err == nil && groups >= 0 {
		return groups
	}
	return len(cluster.Spec.WorkerGroupSpecs)
}

// chooseTarget finds the cluster that the spec describes. It prefers one that runs to one that would
// have to be made, so going back to the active cluster's spec builds nothing.
func (p *pass) chooseTarget() {
	if p.invalid == nil && p.specEdited() {
		p.conditions().Remove(rayv1.ConditionRolledBack)
	}
	if p.invalid != nil || p.rolledBack() {
		return
	}
	switch active := p.fitOf(p.active); {
	case active == fitExact:
		p.target = p.active
	case p.fitOf(p.pending) != fitNone:
		p.target = p.pending
	case active == fitShort, p.active.cluster != nil && !p.strategy.upgrades:
		p.target = p.active
	case p.pending.named() && p.pending.cluster == nil:
		p.target = p.pending
	}
}

// tendTarget creates the target, or gives it the edits that need no new cluster.
func (p *pass) tendTarget() {
	switch {
	case p.target == nil:
		if p.invalid == nil && !p.rolledBack() {
			p.reportIgnored(nil)
		}
	case p.target.cluster != nil:
		p.reportIgnored(p.editInPlace(p.target))
	case p.target.tookTraffic():
		// It was deleted in mid upgrade. Its share is taken back first, lest an empty cluster inherit it.
	case p.cluster(p.target.name()) == nil && !slices.ContainsFunc(p.status.RetiringClusters, p.overdue):
		cluster := manifest.ServiceCluster(p.service, p.target.name(), p.strategy.incremental && p.active.named())
		countsOf(&p.service.Spec.RayClusterSpec).store(cluster)
		p.announce(change.Create(cluster), rayv1.KindRayCluster, "Created RayCluster %s", cluster.Name)
	}
}

// adoptClusters restamps the clusters whose hash follows another recipe, and reports whether there
// were any. Nothing else may happen until they are done, as their hashes mean nothing yet.
func (p *pass) adoptClusters() (found bool) {
	for _, m := range p.members() {
		live := m.cluster.RayCluster
		origin := takeover.ClusterOrigin(p.service, live, p.strategy.upgrades && p.invalid == nil)
		if origin == nil {
			continue
		}
		stamped := live.DeepCopy()
		stamp(stamped, origin)
		p.write(change.Patch(live, stamped))
		found = true
	}
	return found
}

func stamp(cluster *rayv1.RayCluster, origin *rayv1.RayClusterSpec) {
	for key, value := range manifest.ServiceClusterStamp(origin) {
		metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, key, value)
	}
}
