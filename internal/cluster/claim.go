package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora-ray/remora/internal/change"
)

// planClaim adopts the claim that holds the head's state, which an earlier cluster may have
// retained, and keeps its owner in line with the deletion policy. Its spec is never changed.
func (p *plan) planClaim(wanted change.Object, live *corev1.PersistentVolumeClaim) {
	if metav1.GetControllerOfNoCopy(live) != nil && !metav1.IsControlledBy(live, p.cluster) {
		p.block("PersistentVolumeClaimNameCollision", (&change.CollisionError{Holder: live}).Error())
		return
	}
	if retained := len(wanted.GetOwnerReferences()) == 0; retained == metav1.IsControlledBy(live, p.cluster) {
		adopted := live.DeepCopy()
		adopted.OwnerReferences = append(
			slices.DeleteFunc(adopted.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == p.cluster.UID }),
			wanted.GetOwnerReferences()...)
		p.children = append(p.children, childStep{write: change.Update(live, adopted)})
	}
	if claim, ok := wanted.(*corev1.PersistentVolumeClaim); ok && claimsDiffer(&claim.Spec, &live.Spec) {
		p.warn("spec.gcsFaultToleranceOptions.storage: differs from the existing claim " + live.Name + ", which is used as it is")
	}
}

func claimsDiffer(wanted, live *corev1.PersistentVolumeClaimSpec) bool {
	otherClass := wanted.StorageClassName != nil && (live.StorageClassName == nil || *live.StorageClassName != *wanted.StorageClassName)
	return otherClass || !slices.Equal(wanted.AccessModes, live.AccessModes) ||
		!wanted.Resources.Requests.Storage().Equal(*live.Resources.Requests.Storage())
}
