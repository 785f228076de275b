package plan

import (
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const whySuspended = "the cluster is suspended"

func wantsSuspension(cluster *rayv1.RayCluster) bool { return ptr.Deref(cluster.Spec.Suspend, false) }

// suspending holds until the status says that the last pod is gone, whatever spec.suspend has become
// meanwhile. A queue counts on the resumed cluster being a new one.
func (in *inputs) suspending() bool {
	return wantsSuspension(in.cluster) || in.storedAsTrue(rayv1.ConditionClusterSuspending)
}

// planSuspension deletes pods only once the status says so, or a lost write could leave the cluster
// half suspended.
func (in *inputs) planSuspension() step {
	if !in.storedAsTrue(rayv1.ConditionClusterSuspending) {
		return step{}
	}
	return in.deletePods(clusterScope, whySuspended, in.pods.own...)
}

func (in *inputs) suspensionBlocker() *raystatus.Blocker {
	left := in.pods.own
	if len(left) > 0 && terminating(left[0]) {
		return raystatus.Waiting(rayv1.ConditionClusterSuspending, "pods left: %d, such as %s", len(left), left[0].Name)
	}
	if len(left) > 0 || !wantsSuspension(in.cluster) {
		return raystatus.Waiting(rayv1.ConditionClusterSuspending, "pods left: %d", len(left))
	}
	if in.suspendedAsIdle() {
		return raystatus.Waiting(rayv1.ConditionClusterSuspended, "spec.suspend is true, as the cluster was idle")
	}
	return raystatus.Waiting(rayv1.ConditionClusterSuspended, "spec.suspend is true")
}
