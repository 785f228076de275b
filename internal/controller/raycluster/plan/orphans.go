package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/restore"
)

// hasOrphans reports whether pods are waiting to be adopted or deleted. Until that is done, the cluster
// cannot count its pods.
func (in *inputs) hasOrphans() bool { return in.mayReconcile && len(in.pods.orphans) > 0 }

// planOrphans adopts or deletes the pods that were made for a cluster of this name and have no owner,
// as after a restore.
func (in *inputs) planOrphans() (s step) {
	orphans, headless := in.pods.orphans, in.pods.head == nil
	switch {
	case len(orphans) == 0:
		return step{}
	case in.keysUnrecorded():
	case in.suspending():
		s = in.deletePods(clusterScope, whySuspended, orphans...)
	case slices.ContainsFunc(orphans, restore.HasCertificate):
		s = in.deletePods(clusterScope, "they have no owner, and their certificates are from another CA", orphans...)
	case in.restoredCopy, headless && (len(in.keyUsers.heads) > 0 || in.keyClaimant() != nil):
		s = in.deletePods(clusterScope, "they have no owner, and another cluster uses their keys in Redis", orphans...)
	case headless:
		s = in.planAdoptionOfAll()
	default:
		s = in.planAdoptionOfMissing()
	}
	// Under --cascade=orphan, the cache may show pods without an owner before it shows the deletion.
	return combine(s, step{
		confirm: true,
		blocker: raystatus.Waiting(rayv1.ReasonAdoptingPods, "some pods have lost their owner, as in a restore"),
	})
}

// isRestoredCopy reports whether the keys that the orphans bring along have another user than a restored
// head that has been deleted here.
func (in *inputs) isRestoredCopy() bool {
	inheritsKeys := len(in.pods.orphans) > 0 && in.pods.head == nil && in.cluster.Status.StorageNamespace != ""
	isOriginal := func(head *corev1.Pod) bool { return head.Namespace != in.cluster.Namespace || active(head) }
	return inheritsKeys && (len(in.keyUsers.clusters) > 0 || slices.ContainsFunc(in.keyUsers.heads, isOriginal))
}

// awaitsRestoredHead reports whether a cluster that keeps its state may just have been restored, ahead
// of its head. A new cluster arrives without the finalizer.
func (in *inputs) awaitsRestoredHead() bool {
	restored := in.hasFinalizer(rayv1.FinalizerRedisCleanup) || in.cluster.Labels[restore.LabelVeleroRestore] != ""
	return restored && in.gcsBackend() != "" && in.pods.orphanHead() == nil &&
		!in.passed(restore.AdoptionDeadline(in.cluster))
}

// planAdoptionOfAll takes the head last, since a cluster with a head takes only the workers that it lacks.
func (in *inputs) planAdoptionOfAll() (s step) {
	workers := without(in.pods.orphans, raypod.IsHead)
	if len(workers) == 0 {
		return in.adoptPod(in.pods.orphans[0])
	}
	for _, pod := range in.limited(workers) {
		s.add(in.adoptPod(pod))
	}
	return s
}

// planAdoptionOfMissing deletes the pods that were restored after the cluster had replaced them.
func (in *inputs) planAdoptionOfMissing() (s step) {
	missing := map[string]int64{}
	for _, spec := range in.cluster.Spec.WorkerGroupSpecs {
		missing[spec.GroupName] = wantedPods(&spec) - int64(count(in.pods.byGroup[spec.GroupName], active))
	}
	var surplus []*corev1.Pod
	for _, pod := range in.limited(in.pods.orphans) {
		if group := pod.Labels[rayv1.LabelGroup]; missing[group] > 0 && !raypod.IsHead(pod) {
			missing[group]--
			s.add(in.adoptPod(pod))
		} else {
			surplus = append(surplus, pod)
		}
	}
	why := "they have no owner, and have been replaced"
	if head := first(surplus, raypod.IsHead); head != nil {
		keys := rayspec.RedisKeysOfHead(head).StorageNamespace
		if keys != "" && keys != rayspec.StorageNamespace(in.cluster) {
			why += "; Redis may still hold the keys of storage namespace " + keys
		}
	}
	return combine(s, in.deletePods(clusterScope, why, surplus...))
}

func (in *inputs) adoptPod(pod *corev1.Pod) step {
	adopted := in.adopted(pod)
	if raypod.IsHead(pod) {
		adopted.GetLabels()[rayv1.LabelClusterUID] = string(in.cluster.UID)
	}
	return writeStep(change.Update(pod, adopted))
}

// adopted returns a copy of an orphan that the cluster controls.
func (in *inputs) adopted(orphan change.Object) change.Object {
	adopted := change.Copy(orphan)
	adopted.SetOwnerReferences(manifest.ControlledBy(rayv1.KindRayCluster, in.cluster))
	return adopted
}
