package integration

import (
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/test/harness"
)

// restoreFromBackup loses all that users made, and restores it under running operators. Redis is
// elsewhere, and survives.
func (s *faultSuite) restoreFromBackup() {
	s.stopFaults() // Users and third parties hold objects by their UIDs.
	s.eventually("each schedule to have had its tick", func() error {
		if s.history.ticks() < s.schedules { // A restore without the status would rightly skip it.
			return errors.New("one has not")
		}
		return nil
	})
	leader, holder := s.leader(), s.pair.holder()
	for _, r := range s.pair.replicas {
		if !r.reap() {
			_ = r.process.Kill()
			<-r.exited
		}
		r.proxy.awaitWrites()
	}
	s.history.catchUp(s.env)
	backup := withoutGarbage(s.env.Backup(withoutForeign()))
	for _, object := range backup {
		s.history.recordBackup(object.GetUID())
	}
	for _, head := range s.liveHeads() {
		s.history.recordHeadLoss(head.cluster)
	}
	s.env.Wipe(withoutForeign())
	s.node.locked(func() {
		for uid, head := range s.node.heads {
			// Only a head's pod says which keys were named after a UID that no longer exists.
			head.keysLost = head.keysLost || !containsUID(backup, uid)
		}
	})
	s.expireLease(leader, holder)
	s.pair.restartExited()

	s.env.Restore(backup...)
	if s.faults.IntN(2) == 0 {
		s.env.RestoreStatus(backup...)
	}
	s.count("backup and restore")
}

// hasOrphans reports whether a cluster has yet to adopt some of its children.
func (s *faultSuite) hasOrphans(cluster string) bool {
	isOrphan := func(child *unstructured.Unstructured) bool { return len(child.GetOwnerReferences()) == 0 }
	return slices.ContainsFunc(s.env.Backup(client.MatchingLabels{rayv1.LabelCluster: cluster}), isOrphan)
}

// hasUnrecordedKeys reports whether a pod is a restored head whose keys the operator has yet to record.
// If it is deleted now, no operator could find those keys.
func (s *faultSuite) hasUnrecordedKeys(pod client.Object) bool {
	keys := pod.GetAnnotations()[rayv1.AnnotationStorageNamespace]
	if keys == "" || pod.GetLabels()[rayv1.LabelNodeType] != rayv1.NodeTypeHead {
		return false
	}
	cluster, err := harness.TryGet[rayv1.RayCluster](s.env.Namespace, pod.GetLabels()[rayv1.LabelCluster])
	return err == nil && rayspec.StorageNamespace(cluster) != keys
}

func containsUID(backup []*unstructured.Unstructured, uid types.UID) bool {
	return slices.ContainsFunc(backup, func(object *unstructured.Unstructured) bool { return object.GetUID() == uid })
}

// withoutGarbage leaves out what the garbage collector was about to delete, and the pods that the
// operator was to delete for their lost label. Restored, those would be nobody's.
func withoutGarbage(backup []*unstructured.Unstructured) []*unstructured.Unstructured {
	kept := slices.DeleteFunc(slices.Clone(backup), func(child *unstructured.Unstructured) bool {
		owner := metav1.GetControllerOf(child)
		lostLabel := raypod.ClusterOfUnlabelled(child) != "" && child.GetKind() == "Pod"
		return owner != nil && (!containsUID(backup, owner.UID) || lostLabel)
	})
	if len(kept) == len(backup) {
		return kept
	}
	return withoutGarbage(kept)
}
