package plan

import (
	"cmp"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// This file decides which of a service's clusters may have pods. None may while
// rayClusterConfig.suspend is true, and only one at a time if they share a quota or a volume.

func isSuspended(spec *rayv1.RayClusterSpec) bool { return ptr.Deref(spec.Suspend, false) }

// givenSuspend returns the value of suspend that the service last gave a cluster. Only a change
// against it is applied, so that Kueue or a user can suspend and resume the cluster itself.
func (p *pass) givenSuspend(cluster *Cluster) bool {
	if given, err := strconv.ParseBool(cluster.Annotations[rayv1.AnnotationGivenSuspend]); err == nil {
		return given
	}
	return isSuspended(&p.service.Spec.RayClusterSpec) && !rayspec.AdmittedWithService(cluster.RayCluster)
}

func noteSuspend(cluster *rayv1.RayCluster, given bool) {
	metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, rayv1.AnnotationGivenSuspend, strconv.FormatBool(given))
}

// stopped reports whether rayClusterConfig.suspend is in force. It is not if someone else has
// started a cluster that was made suspended, as Kueue does when it admits each cluster by itself.
func (p *pass) stopped() bool {
	return isSuspended(&p.service.Spec.RayClusterSpec) && !slices.ContainsFunc(p.Clusters, func(cluster *Cluster) bool {
		return p.givenSuspend(cluster) && !isSuspended(&cluster.Spec)
	})
}

// runner returns the member whose turn it is to have pods, or nil while that is being decided.
func (p *pass) runner() *member {
	switch {
	case p.target == p.pending && p.strategy.paused && p.active.cluster != nil && p.excludes(p.pending, p.active.cluster):
		return p.active
	case p.target != nil:
		return p.target
	case p.active.cluster != nil && (p.rolledBack() || p.invalid != nil && !p.pending.named()):
		return p.active
	}
	return nil
}

// excludes reports whether a member and another cluster must not have pods at the same time.
func (p *pass) excludes(m *member, other *Cluster) bool {
	return other.Name != m.name() && p.sharedBy(m, other) != ""
}

// sharedBy names what a member and another cluster cannot both use, if anything.
func (p *pass) sharedBy(m *member, other *Cluster) string {
	if claim := p.sharedClaim(m, other); claim != "" {
		return "the volume claim " + claim
	}
	if p.hasQuota() {
		return "the quota that Kueue admitted"
	}
	return ""
}

// mustStop reports whether a cluster has to give up its pods.
func (p *pass) mustStop(cluster *Cluster) bool {
	runner := p.runner()
	return p.stopped() || runner != nil && p.awaitsTurn(runner) && p.excludes(runner, cluster) && !p.leftToKueue(cluster)
}

// whyStop tells why a cluster that is being suspended has to give up its pods.
func (p *pass) whyStop(cluster *Cluster) string {
	switch runner := p.runner(); {
	case p.stopped() && p.queued():
		return "Kueue has evicted the RayService"
	case p.stopped():
		return "rayClusterConfig.suspend is true"
	case p.mustStop(cluster):
		return "RayCluster " + runner.name() + " needs " + p.sharedBy(runner, cluster)
	}
	return "the spec asks for more pods than Kueue admitted"
}

// awaitsTurn reports a member that the service has yet to create or resume. Nothing makes way for one
// that has started, as another operator may have started it beside the cluster that serves.
func (p *pass) awaitsTurn(m *member) bool {
	return m.cluster == nil || isSuspended(&m.cluster.Spec) && (p.givenSuspend(m.cluster) || p.hasQuota())
}

// idle reports whether a cluster has no pod left that is worth waiting for, and gets none.
func (p *pass) idle(cluster *Cluster) bool {
	idle := isSuspended(&cluster.Spec) || cluster.DeletionTimestamp != nil
	for _, pod := range cluster.Pods {
		at := raypod.AbandonedAt(pod)
		idle = !at.IsZero() && p.reached(at) && idle
	}
	return idle
}

// blockerOf returns a cluster that has to stop before a member may start, or nil.
func (p *pass) blockerOf(m *member) *Cluster {
	for _, other := range p.Clusters {
		if p.excludes(m, other) && (m != p.runner() || !p.idle(other) || p.leftToKueue(other) || p.headOnClaim(m, other) != nil) {
			return other
		}
	}
	return nil
}

// applySuspension suspends or resumes edited, which is a copy of a member's cluster.
func (p *pass) applySuspension(m *member, edited *rayv1.RayCluster) {
	spec, given := &p.service.Spec.RayClusterSpec, p.givenSuspend(m.cluster)
	switch {
	// Kueue may have admitted a new size unnoticed, or be about to refuse it. A restart suits both.
	case p.mustStop(m.cluster), m == p.target && p.outgrows(m.cluster):
		edited.Spec.Suspend, given = new(true), true
	case isSuspended(spec):
	case !isSuspended(&m.cluster.Spec):
		given = false
	case p.awaitsTurn(m) && p.mayResume(m):
		edited.Spec.Suspend, given = new(false), false
		if p.hasQuota() {
			applyAdmission(edited, spec)
		}
	}
	noteSuspend(edited, given)
}

func (p *pass) mayResume(m *member) bool {
	if p.hasQuota() && (m != p.runner() || m == p.active && p.lostQuota()) {
		return false
	}
	return p.idle(m.cluster) && p.blockerOf(m) == nil
}

// hurryPastStoppedCluster drops the pause and the steps of an upgrade whose active cluster has made
// way for the pending one, as they could only prolong the outage.
func (p *pass) hurryPastStoppedCluster() {
	if cluster := p.active.cluster; cluster != nil && isSuspended(&cluster.Spec) && p.excludes(p.pending, cluster) {
		p.strategy.paused, p.strategy.surge, p.strategy.step = false, whole, whole
	}
}

// suspensionCause tells why the service as a whole stands still, if it does.
func (p *pass) suspensionCause() string {
	switch {
	case p.stopped() && p.holdsQuota():
		return "Kueue has stopped the service, which keeps its quota until its pods are gone"
	case p.stopped() && p.queued():
		return "waiting for Kueue to admit the service"
	case p.stopped():
		return "rayClusterConfig.suspend is true"
	case p.awaitsResize():
		return "waiting for Kueue to admit the new size"
	}
	return ""
}

// turnObstacle tells why a member has not been started, if that is for another cluster's sake.
func (p *pass) turnObstacle(m *member) obstacle {
	if !p.awaitsTurn(m) {
		return obstacle{}
	}
	switch other := p.blockerOf(m); {
	case other == nil:
	case m == p.runner():
		waiting := m.say("waiting for the pods of RayCluster %s to go, as both need %s", other.Name, p.sharedBy(m, other))
		return cmp.Or(p.claimObstacle(m, other), obstacle{message: waiting})
	case m == p.target:
		return obstacle{message: m.say("the upgrade is paused, and cannot start beside %s, as both need %s", other.Name, p.sharedBy(m, other))}
	}
	return obstacle{}
}

// stopCluster suspends a cluster that is on its way out.
func (p *pass) stopCluster(cluster *Cluster, why string) {
	stopped := cluster.DeepCopy()
	stopped.Spec.Suspend = new(true)
	p.updateCluster(cluster.RayCluster, stopped, why)
}
