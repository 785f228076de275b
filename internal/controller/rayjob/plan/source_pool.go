package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// pooledCluster is one that a pool's controller makes the job's own. Until then the attempt has no cluster's
// name, which is what keeps it in the pool's queue.
type pooledCluster struct{}

func (pooledCluster) newName(*inputs) string   { return "" }
func (pooledCluster) acquired(in *inputs) bool { return in.ownCluster != nil }

func (pooledCluster) planAcquire(in *inputs) step {
	status := in.draft.DeepCopy()
	switch claimed := in.newClaim(); {
	case claimed != nil:
		status.RayClusterName = claimed.Name
		return step{draft: status}
	case status.RayClusterName != "": // It was lost before anything was submitted, so the job queues again.
		status.JobDeploymentStatus, status.DashboardURL = rayv1.JobDeploymentStatusInitializing, ""
		status.RayClusterName, status.RayClusterStatus = "", rayv1.RayClusterStatus{}
	}
	return step{draft: status, blocker: in.poolBlocker()}
}

// newClaim returns the cluster that the pool has given to the waiting attempt, or nil. Any other is surplus.
func (in *inputs) newClaim() *rayv1.RayCluster {
	if !pool.Waiting(in.job) {
		return nil
	}
	for _, cluster := range slices.Backward(in.jobClusters()) {
		fits := pool.Of(cluster) == in.job.Spec.Pool() && modeLabel(cluster) == in.job.Spec.Mode()
		if fits && pool.BelongsTo(cluster, in.job) && cluster.DeletionTimestamp == nil && !in.hasUsed(cluster.Name) {
			return cluster
		}
	}
	return nil
}

func (in *inputs) hasUsed(cluster string) bool {
	return slices.ContainsFunc(in.stored.Attempts, func(a rayv1.JobAttempt) bool { return a.RayClusterName == cluster })
}

// poolBlocker gives the job's place. Only the first repeats the pool's progress, which changes often.
func (in *inputs) poolBlocker() *raystatus.Blocker {
	name := in.job.Spec.Pool()
	switch {
	case !in.settings.Pools:
		return raystatus.Stalled(rayv1.ReasonPoolNotFound, "the operator started without the CRD of RayClusterPools; "+
			"an administrator must run `remora crds --apply` and restart it")
	case in.Pool == nil || in.Pool.DeletionTimestamp != nil:
		return raystatus.Stalled(rayv1.ReasonPoolNotFound, "RayClusterPool %s does not exist", name)
	}
	blocker := raystatus.Waiting(rayv1.ReasonWaitingForPool, "at place %d in the queue of pool %s", in.Place, name)
	status := &in.Pool.Status
	if meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionStalled) {
		stalled := meta.FindStatusCondition(status.Conditions, rayv1.ConditionStalled)
		blocker.Message += ": " + stalled.Message
		// A place may yet come free, or a cluster that is warm.
		blocker.Stalled = status.Claimed == 0 && status.Warm == 0
	} else if in.Place == 1 && status.Cause != "" {
		blocker.Message += ": " + status.Cause
	}
	return blocker
}

// planKueueRelease undoes the suspension that Kueue's webhook gives each new job with a queue. Kueue never
// resumes one with a clusterSelector. It admits the pool's clusters instead.
func (in *inputs) planKueueRelease() step {
	released := in.job.DeepCopy()
	released.Spec.Suspend = false
	return combine(writeStep(change.Update(in.job, released)),
		step{blocker: raystatus.Waiting(rayv1.ReasonWaitingForPool, "leaving Kueue's queue for the pool's")})
}

func (in *inputs) suspendedByKueue() bool {
	isNew := in.stored.JobDeploymentStatus == rayv1.JobDeploymentStatusNew && !in.restored
	return isNew && in.job.Spec.Suspend && in.job.Spec.Pool() != "" && in.job.Labels[rayv1.LabelKueueQueue] != ""
}
