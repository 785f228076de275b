package plan

import (
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/kuberay"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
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
	if m.cluster == nil || p.unappliedProxyOptions(m.cluster) != "" || p.configNeedsNewCluster(m) {
		return fitNone
	}
	return p.fitOfPods(m)
}

// fitOfPods is fitOf by rayClusterConfig alone.
func (p *pass) fitOfPods(m *member) fit {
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

// held reports whether the spec is to be left alone for now. An evicted service's templates lack what
// Kueue had added, so they would seem to call for a new cluster.
func (p *pass) held() bool { return p.active.named() && (p.stopped() || p.awaitsResize()) }

// chooseTarget finds the cluster that the spec describes. It prefers one that runs to one that would
// have to be made, so going back to the active cluster's spec builds nothing.
func (p *pass) chooseTarget() {
	if p.invalid == nil && p.edited {
		p.conditions().Remove(rayv1.ConditionRolledBack)
	}
	p.noteResize()
	if p.invalid != nil || p.rolledBack() || p.held() {
		return
	}
	switch active := p.fitOf(p.active); {
	case active == fitExact:
		p.target = p.active
	case p.fitOf(p.pending) != fitNone && !p.lockedOutOfRedis():
		p.target = p.pending
	case active == fitShort, p.active.cluster != nil && !p.strategy.upgrades:
		p.target = p.active
	case p.pending.named() && p.pending.cluster == nil:
		p.target = p.pending
	}
}

// lockedOutOfRedis reports a pending cluster that an earlier operator gave the active one's keys. It
// would wait for a head for ever.
func (p *pass) lockedOutOfRedis() bool {
	active, pending := p.active.cluster, p.pending.cluster
	return active != nil && pending.Head() == nil &&
		rayspec.RedisKeysOf(pending.RayCluster).Shares(rayspec.RedisKeysOf(active.RayCluster))
}

// createTarget makes the target's cluster, if it is missing and nothing is in its way.
func (p *pass) createTarget() {
	m := p.target
	switch {
	case m == nil || p.Cluster(m.name()) != nil:
	case m.tookTraffic():
		// It was deleted in mid upgrade. Its share is taken back first, lest an empty cluster inherit it.
	case !slices.ContainsFunc(p.status.RetiringClusters, p.overdue) && p.blockerOf(m) == nil:
		spec := &p.service.Spec.RayClusterSpec
		cluster := manifest.ServiceCluster(p.service, m.name(), p.strategy.incremental && p.active.named() && !p.hasQuota())
		if len(p.Clusters) > 0 {
			manifest.SeparateRedisKeys(cluster)
		}
		if p.active.named() {
			metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, rayv1.AnnotationReplaces, p.active.name())
		}
		countsOf(spec).store(cluster)
		noteSuspend(cluster, isSuspended(spec))
		write := change.Create(cluster)
		if p.active.named() {
			write.Why = "RayCluster " + p.active.name() + " does not match the spec, so this one takes over its traffic"
		}
		p.announce(write, rayv1.KindRayCluster, "Created RayCluster %s", cluster.Name)
	}
}

// adoptClusters restamps the clusters whose hash follows another recipe, and reports whether there
// were any. Nothing else may happen until they are done, as their hashes mean nothing yet.
func (p *pass) adoptClusters() (found bool) {
	for _, m := range p.members() {
		live := m.cluster.RayCluster
		origin := kuberay.ClusterOrigin(p.service, live, p.strategy.upgrades && p.invalid == nil)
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
