package plan

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// This file decides which of a service's clusters may have pods. None may while
// rayClusterConfig.suspend is true, and only one at a time if they share a quota or a volume claim.

func isSuspended(spec *rayv1.RayClusterSpec) bool { return ptr.Deref(spec.Suspend, false) }

// givenSuspend returns the value of suspend that the service last gave a cluster. Only a change
// against it is applied, so that Kueue or a user can suspend and resume the cluster itself.
func (in *inputs) givenSuspend(cluster *Cluster) bool {
	if given, err := strconv.ParseBool(cluster.Annotations[rayv1.AnnotationGivenSuspend]); err == nil {
		return given
	}
	return isSuspended(&in.service.Spec.RayClusterSpec) && !rayspec.AdmittedWithService(cluster.RayCluster)
}

func storeGivenSuspend(cluster *rayv1.RayCluster, given bool) {
	metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, rayv1.AnnotationGivenSuspend, strconv.FormatBool(given))
}

// clustersSuspended reports whether rayClusterConfig.suspend is in force. It is not if someone else has
// resumed a cluster that was created suspended, as Kueue does when it admits each cluster by itself.
func (in *inputs) clustersSuspended() bool {
	resumed := func(cluster *Cluster) bool { return in.givenSuspend(cluster) && !isSuspended(&cluster.Spec) }
	return isSuspended(&in.service.Spec.RayClusterSpec) && !slices.ContainsFunc(in.Clusters, resumed)
}

// memberToRun returns the member that is to have pods if only one can, or the zero member if that is undecided.
func (in *inputs) memberToRun(r rollout) member {
	paused := r.pending.isTarget && in.strategy.paused
	noUpgrade := !r.hasTarget() && (r.rolledBack || in.specErrors != nil && !r.pending.named())
	if r.active.cluster != nil && (noUpgrade || paused && in.conflicts(r.pending, r.active.cluster)) {
		return r.active
	}
	return r.target()
}

// conflicts reports whether a member's cluster and another must not have pods at the same time.
func (in *inputs) conflicts(m member, other *Cluster) bool {
	return other.Name != m.name() && in.sharedResource(m, other) != ""
}

// sharedResource names what a member's cluster and another cannot both use, if anything.
func (in *inputs) sharedResource(m member, other *Cluster) string {
	if claim := in.sharedClaim(m, other); claim != "" {
		return "the volume claim " + claim
	}
	if in.admittedAsAWhole {
		return "the quota that Kueue admitted"
	}
	return ""
}

// whyStop tells why a cluster has to give up its pods, or returns "" if it need not.
func (in *inputs) whyStop(r rollout, cluster *Cluster) string {
	switch toRun := in.memberToRun(r); {
	case in.clustersSuspended() && in.queued():
		return "Kueue has evicted the RayService"
	case in.clustersSuspended():
		return "rayClusterConfig.suspend is true"
	case toRun.role != roleNone && in.awaitsStart(toRun) && in.conflicts(toRun, cluster) && !in.leftToKueue(cluster):
		return "RayCluster " + toRun.name() + " needs " + in.sharedResource(toRun, cluster)
	}
	return ""
}

// awaitsStart reports a cluster that the service has yet to create or resume. Nothing is stopped for one
// that has started, as another operator may have started it beside the cluster that serves.
func (in *inputs) awaitsStart(m member) bool {
	return m.cluster == nil || isSuspended(&m.cluster.Spec) && (in.givenSuspend(m.cluster) || in.admittedAsAWhole)
}

// hasStopped reports whether a cluster has no pod left that is worth waiting for, and gets none.
func (in *inputs) hasStopped(cluster *Cluster) bool {
	awaited := func(pod *corev1.Pod) bool { return !raypod.Abandoned(pod, in.now) }
	return (isSuspended(&cluster.Spec) || cluster.DeletionTimestamp != nil) &&
		!slices.ContainsFunc(cluster.Pods, awaited)
}

// mustStopFirst returns a cluster that has to stop before a member's may start, or nil.
func (in *inputs) mustStopFirst(r rollout, m member) *Cluster {
	return first(in.Clusters, func(other *Cluster) bool {
		outOfTheWay := in.hasStopped(other) && !in.leftToKueue(other) && in.headOnClaim(m, other) == nil
		return in.conflicts(m, other) && (m.role != in.memberToRun(r).role || !outOfTheWay)
	})
}

// applyClusterSuspension suspends or resumes edited, which is a copy of a member's cluster. It returns the
// reason for a suspension.
func (in *inputs) applyClusterSuspension(r rollout, m member, edited *rayv1.RayCluster) (why string) {
	spec, given := &in.service.Spec.RayClusterSpec, in.givenSuspend(m.cluster)
	why = in.whyStop(r, m.cluster)
	switch {
	// Kueue may have admitted a new size unnoticed, or be about to refuse it. A restart suits both.
	case why != "", m.isTarget && in.outgrowsQuota(m.cluster):
		edited.Spec.Suspend, given, why = new(true), true, cmp.Or(why, messageOutgrown)
	case isSuspended(spec):
	case !isSuspended(&m.cluster.Spec):
		given = false
	case in.awaitsStart(m) && in.mayResume(r, m):
		edited.Spec.Suspend, given = new(false), false
		if in.admittedAsAWhole {
			applyAdmission(edited, spec)
		}
	}
	storeGivenSuspend(edited, given)
	return why
}

func (in *inputs) mayResume(r rollout, m member) bool {
	admitted := !in.admittedAsAWhole || m.role == in.memberToRun(r).role && !in.lostQuota(m)
	return admitted && in.hasStopped(m.cluster) && in.mustStopFirst(r, m) == nil
}

// activeStoppedForPending reports an upgrade in which nothing serves until the pending cluster does.
func (in *inputs) activeStoppedForPending(r rollout) bool {
	active := r.active.cluster
	return active != nil && isSuspended(&active.Spec) && in.conflicts(r.pending, active)
}

// suspensionBlocker tells why the service as a whole stands still, if it does.
func (in *inputs) suspensionBlocker() *raystatus.Blocker {
	switch suspended := in.clustersSuspended(); {
	case suspended && in.holdsQuota():
		return waiting("Kueue has stopped the service, which keeps its quota until its pods are gone")
	case suspended && in.queued():
		return waiting("waiting for Kueue to admit the service")
	case suspended:
		return waiting("rayClusterConfig.suspend is true")
	case in.awaitsQuota():
		return waiting("waiting for Kueue to admit the new size")
	}
	return nil
}

// conflictBlocker tells why a member's cluster has not been started, if that is because of another cluster.
func (in *inputs) conflictBlocker(r rollout, m member) *raystatus.Blocker {
	switch other := in.mustStopFirst(r, m); {
	case other == nil || !in.awaitsStart(m):
	case m.role == in.memberToRun(r).role:
		return cmp.Or(in.claimBlocker(m, other), m.waiting(
			"waiting for the pods of RayCluster %s to go, as both need %s", other.Name, in.sharedResource(m, other)))
	case m.isTarget:
		return m.waiting("the upgrade is paused, and cannot start beside %s, as both need %s",
			other.Name, in.sharedResource(m, other))
	}
	return nil
}

// planStop suspends a cluster that is to be deleted later.
func planStop(cluster *Cluster, why string) step {
	stopped := cluster.DeepCopy()
	stopped.Spec.Suspend = new(true)
	return planClusterUpdate(cluster.RayCluster, stopped, why)
}
