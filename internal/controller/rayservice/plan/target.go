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

// match is how close a cluster is to the spec.
type match int

const (
	matchNone match = iota
	// matchButNewGroups is a cluster that only lacks worker groups from the end of the spec.
	matchButNewGroups
	matchExact
)

// withTarget marks the cluster that the spec describes. It prefers one that runs to one that would have
// to be made, so going back to the active cluster's spec builds nothing. An invalid spec, or one that
// has been rolled back, has no target.
func (in *inputs) withTarget(r rollout) rollout {
	active, pendingMatches := in.matchOf(r.active), in.matchOf(r.pending) != matchNone && !r.lockedOutOfRedis()
	activeWillDo := active == matchButNewGroups || r.active.cluster != nil && !in.strategy.upgrades
	switch {
	case in.specErrors != nil || r.rolledBack || in.onHold(r):
	case active == matchExact, activeWillDo && !pendingMatches:
		r.active.isTarget = true
	case pendingMatches, r.pending.named() && r.pending.cluster == nil:
		r.pending.isTarget = true
	}
	return r
}

// onHold reports whether the spec is to be left alone for now. An evicted service's templates lack what
// Kueue had added, so they would seem to call for a new cluster.
func (in *inputs) onHold(r rollout) bool {
	return r.active.named() && (in.clustersSuspended() || in.awaitsQuota())
}

func (in *inputs) matchOf(m member) match {
	if m.cluster == nil || in.unappliedProxyOptions(m.cluster) != "" || in.configNeedsNewCluster(m) {
		return matchNone
	}
	return in.matchOfClusterConfig(m.cluster)
}

func (in *inputs) matchesSpec(cluster *Cluster) bool {
	return in.matchOf(member{cluster: cluster}) != matchNone
}

// matchOfClusterConfig is matchOf by rayClusterConfig alone.
func (in *inputs) matchOfClusterConfig(cluster *Cluster) match {
	spec, hash := in.service.Spec.RayClusterSpec, cluster.Annotations[rayv1.AnnotationClusterHash]
	if manifest.ServiceClusterHash(&spec) == hash {
		return matchExact
	}
	if groups := hashedGroups(cluster); groups < len(spec.WorkerGroupSpecs) {
		spec.WorkerGroupSpecs = spec.WorkerGroupSpecs[:groups]
		if manifest.ServiceClusterHash(&spec) == hash {
			return matchButNewGroups
		}
	}
	return matchNone
}

// hashedGroups returns how many worker groups a cluster's hash covers.
func hashedGroups(cluster *Cluster) int {
	if groups, err := strconv.Atoi(cluster.Annotations[rayv1.AnnotationWorkerGroups]); err == nil && groups >= 0 {
		return groups
	}
	return len(cluster.Spec.WorkerGroupSpecs)
}

// lockedOutOfRedis reports a pending cluster that an earlier operator gave the active one's keys. It
// would wait for a head for ever.
func (r rollout) lockedOutOfRedis() bool {
	active, pending := r.active.cluster, r.pending.cluster
	return active != nil && pending.Head() == nil &&
		rayspec.RedisKeysOf(pending.RayCluster).Shares(rayspec.RedisKeysOf(active.RayCluster))
}

// planTargetCluster creates the target's cluster, if it is missing and nothing is in its way. One that
// was deleted in mid upgrade first has its traffic taken back. None is made while an old one is overdue
// for deletion, so that they cannot pile up.
func (in *inputs) planTargetCluster(r rollout, retiring []rayv1.RetiringCluster) step {
	target := r.target()
	missing := r.hasTarget() && in.FindCluster(target.name()) == nil
	if !missing || target.tookTraffic() || slices.ContainsFunc(retiring, in.dueForDeletion) ||
		in.mustStopFirst(r, target) != nil {
		return step{}
	}
	spec := &in.service.Spec.RayClusterSpec
	fromZero := in.strategy.incremental && r.active.named() && !in.admittedAsAWhole
	cluster := manifest.ServiceCluster(in.service, target.name(), fromZero)
	if len(in.Clusters) > 0 {
		manifest.SeparateRedisKeys(cluster)
	}
	countsOf(spec).store(cluster)
	storeGivenSuspend(cluster, isSuspended(spec))
	write := change.Create(cluster)
	if r.active.named() {
		metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, rayv1.AnnotationReplaces, r.active.name())
		write.Why = "RayCluster " + r.active.name() + " does not match the spec, so this one takes over its traffic"
	}
	return writeStepWithEvent(write, rayv1.KindRayCluster, "Created RayCluster %s", cluster.Name)
}

// planRehash renews the hashes that another operator computed in another way. Nothing else may happen
// until that is done, as they cannot be compared with the spec's.
func (in *inputs) planRehash(r rollout) step {
	s := step{keepStatus: true}
	for _, m := range r.existing() {
		live := m.cluster.RayCluster
		origin := kuberay.ClusterOrigin(in.service, live, in.strategy.upgrades && in.specErrors == nil)
		if origin != nil {
			rehashed := live.DeepCopy()
			storeHash(rehashed, origin)
			s.add(writeStep(change.UpdateUnlocked(live, rehashed)))
		}
	}
	return s
}

func storeHash(cluster *rayv1.RayCluster, origin *rayv1.RayClusterSpec) {
	cluster.Annotations = manifest.Overlay(cluster.Annotations, manifest.ServiceClusterAnnotations(origin))
}
