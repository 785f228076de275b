package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/restore"
)

// planVolumeClaim uses the existing claim for the head's state, and never changes its spec. It adopts
// only one that the operator made, and that was retained or restored.
func (in *inputs) planVolumeClaim(wanted, live *corev1.PersistentVolumeClaim) (s step) {
	if metav1.GetControllerOfNoCopy(live) != nil && !metav1.IsControlledBy(live, in.cluster) {
		return in.holdPodsFor(collisionBlocker(live))
	}
	if !in.madeVolumeClaim(live) {
		return warn(change.Describe(live) +
			" was not made by the operator; it is used as it is, and is not deleted with the cluster")
	}
	if dependent.Orphaned(live, wanted) {
		s.add(writeStep(dependent.Adopt(live, wanted)))
	}
	if volumeClaimsDiffer(&wanted.Spec, &live.Spec) {
		s.add(warn("spec.gcsFaultToleranceOptions.storage: differs from the existing claim " + live.Name +
			", which is used as it is"))
	}
	return s
}

// madeVolumeClaim goes by labels, since KubeRay and earlier releases gave an owner to any claim of the name.
func (in *inputs) madeVolumeClaim(claim change.Object) bool {
	return claim.GetLabels()[rayv1.LabelCluster] == in.cluster.Name && !restore.FromUserManifest(claim)
}

// planVolumeRelease takes the cluster's owner reference off a claim that is to outlive it, whether or not
// the spec is valid.
func (in *inputs) planVolumeRelease() step {
	key := childKey{"PersistentVolumeClaim", rayspec.DefaultClaimName(in.cluster)}
	claim := in.children[key]
	if !in.owns(key) || (in.madeVolumeClaim(claim) && !rayspec.KeepsClaim(in.cluster)) {
		return step{}
	}
	released := change.Copy(claim)
	isCluster := func(owner metav1.OwnerReference) bool { return owner.UID == in.cluster.UID }
	released.SetOwnerReferences(without(claim.GetOwnerReferences(), isCluster))
	return writeStep(change.Update(claim, released))
}

func volumeClaimsDiffer(wanted, live *corev1.PersistentVolumeClaimSpec) bool {
	otherClass := wanted.StorageClassName != nil && !ptr.Equal(wanted.StorageClassName, live.StorageClassName)
	return otherClass || !slices.Equal(wanted.AccessModes, live.AccessModes) ||
		!wanted.Resources.Requests.Storage().Equal(*live.Resources.Requests.Storage())
}
