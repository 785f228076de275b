package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// planClaim uses the existing claim for the head's state, and never changes its spec. It adopts only
// one that the operator made, and that was retained or restored.
func (p *planner) planClaim(wanted change.Object, live *corev1.PersistentVolumeClaim) {
	if metav1.GetControllerOfNoCopy(live) != nil && !metav1.IsControlledBy(live, p.cluster) {
		p.block("PersistentVolumeClaimNameCollision", (&dependent.CollisionError{Holder: live}).Error())
		return
	}
	if dependent.Orphaned(live, wanted) && p.madeClaim(live) {
		p.children = append(p.children, childStep{write: dependent.Adopt(live, wanted)})
	}
	if !p.madeClaim(live) {
		p.warn(change.Describe(live) + " was not made by the operator; it is used as it is, and is not deleted with the cluster")
	} else if claim, ok := wanted.(*corev1.PersistentVolumeClaim); ok && claimsDiffer(&claim.Spec, &live.Spec) {
		p.warn("spec.gcsFaultToleranceOptions.storage: differs from the existing claim " + live.Name + ", which is used as it is")
	}
}

// madeClaim goes by its marks, since KubeRay and earlier releases gave an owner to any claim of the name.
func (p *planner) madeClaim(claim change.Object) bool {
	return claim.GetLabels()[rayv1.LabelCluster] == p.cluster.Name && !manifest.Deployed(claim)
}

// ownedClaim returns the claim that the garbage collector would delete with the cluster, or nil.
func (p *planner) ownedClaim() change.Object {
	claim := p.seen.children[childKey{"PersistentVolumeClaim", rayspec.DefaultClaimName(p.cluster)}]
	if claim == nil || !metav1.IsControlledBy(claim, p.cluster) {
		return nil
	}
	return claim
}

// mustReleaseClaim reports whether that claim is to outlive the cluster. It holds for any spec, valid or not.
func (p *planner) mustReleaseClaim() bool {
	claim := p.ownedClaim()
	return claim != nil && (!p.madeClaim(claim) || rayspec.KeepsClaim(p.cluster))
}

func (p *planner) releaseClaim() {
	claim := p.ownedClaim()
	released := change.Copy(claim)
	released.SetOwnerReferences(slices.DeleteFunc(released.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return owner.UID == p.cluster.UID
	}))
	p.children = append(p.children, childStep{write: change.Update(claim, released)})
}

func claimsDiffer(wanted, live *corev1.PersistentVolumeClaimSpec) bool {
	otherClass := wanted.StorageClassName != nil && (live.StorageClassName == nil || *live.StorageClassName != *wanted.StorageClassName)
	return otherClass || !slices.Equal(wanted.AccessModes, live.AccessModes) ||
		!wanted.Resources.Requests.Storage().Equal(*live.Resources.Requests.Storage())
}
