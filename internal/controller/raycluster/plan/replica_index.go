package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// A group of N replicas has the indexes 0 to N-1. GKE's TPU webhook makes a slice's ID and host names
// from its index when the pods are created, so a successor must be born with the index that it keeps.

// newIndexes returns the indexes of the replicas that can be made now, towards a group of size.
func (s *scaler) newIndexes(size int) (indexes []int) {
	if len(s.kept) >= size {
		return nil
	}
	leaving := s.leavingPods()
	holders := map[int]*corev1.Pod{}
	for _, pod := range leaving {
		if s.holdsIndex(pod) {
			holders[numberLabel(pod, rayv1.LabelReplicaIndex)] = pod
		}
	}
	room, quotaHolder := s.admittedRoom(leaving)
	var awaited *corev1.Pod
	for _, index := range s.nextIndexes(size - len(s.kept)) {
		switch {
		case holders[index] != nil:
			awaited = holders[index]
		case len(indexes) < room:
			indexes = append(indexes, index)
		default:
			awaited = quotaHolder
		}
	}
	if awaited != nil && len(s.kept)+len(indexes) < s.wanted {
		s.explainWait(awaited)
	}
	return indexes
}

// nextIndexes returns the lowest n indexes that no replica keeps. A single-host surge takes those of
// the workers that it will replace.
func (s *scaler) nextIndexes(n int) (indexes []int) {
	kept, current := sets.New[int](), sets.New[int]()
	for _, r := range s.kept {
		kept.Insert(r.index)
		if s.hosts > 1 || !r.any(s.revision.outdated) {
			current.Insert(r.index)
		}
	}
	var replaced []int
	for index := range s.wanted {
		if !kept.Has(index) {
			indexes = append(indexes, index)
		} else if !current.Has(index) {
			replaced = append(replaced, index)
		}
	}
	indexes = append(indexes, replaced...)
	for index := s.wanted; len(indexes) < n; index++ {
		if !kept.Has(index) {
			indexes = append(indexes, index)
		}
	}
	return indexes[:n]
}

// leavingPods returns the group's pods that are deleted or about to be, and not yet abandoned.
func (s *scaler) leavingPods() []*corev1.Pod {
	kept := sets.New(podsOf(s.kept)...)
	return slices.DeleteFunc(slices.Clone(s.pods.workers[s.spec.GroupName]), kept.Has)
}

// holdsIndex reports whether a leaving pod's successor has to wait for it. A drain or a rolling
// update is meant to overlap with the successor, which a single host can: it has no peers to mislead.
func (s *scaler) holdsIndex(pod *corev1.Pod) bool {
	overlaps := s.hosts == 1 && (s.rolls() || pod.Annotations[rayv1.AnnotationDrainTimeout] != "")
	return s.indexed && !overlaps && !dead(pod) && (pod.Spec.NodeName != "" || raypod.Ready(pod))
}

// explainWait names the pod that keeps the group short, unless a worse trouble does too.
func (s *scaler) explainWait(pod *corev1.Pod) {
	if s.blocker == nil && s.podTrouble() == nil {
		s.blocker = &raystatus.Blocker{
			Reason:  rayv1.ReasonPodsNotReady,
			Message: "a new worker of " + s.spec.GroupName + " starts once pod " + pod.Name + " is gone",
		}
	}
}

// succeeded returns the kept replicas whose index a younger one has too.
func (s *scaler) succeeded() sets.Set[*replica] {
	older, seen := sets.New[*replica](), sets.New[int]()
	for _, r := range slices.Backward(s.kept) {
		if r.index >= 0 && seen.Has(r.index) {
			older.Insert(r)
		}
		seen.Insert(r.index)
	}
	return older
}

// findMisplaced returns the replicas that a rolling update has left above the group's size, once it
// has removed the last outdated one. A multi-host surge ends so, as it needs indexes of its own.
func (s *scaler) findMisplaced() sets.Set[*replica] {
	misplaced := sets.New[*replica]()
	if !slices.Contains(s.stored.RollingGroups, s.spec.GroupName) || slices.ContainsFunc(podsOf(s.kept), s.revision.outdated) {
		return misplaced
	}
	for _, r := range s.kept {
		if r.any(func(pod *corev1.Pod) bool { return s.outOfRange(s.spec, pod) }) {
			misplaced.Insert(r)
		}
	}
	return misplaced
}

// outOfRange holds only for a pod that was made to be replaced, so that an upgrade of the operator stops
// no other. It spares the single hosts of an autoscaled group, in which each scale-down leaves a gap.
func (p *planner) outOfRange(group *rayv1.WorkerGroupSpec, pod *corev1.Pod) bool {
	if pod.Annotations[rayv1.AnnotationSurge] == "" || (rayspec.Hosts(group) == 1 && rayspec.Autoscaling(&p.cluster.Spec)) {
		return false
	}
	return int64(numberLabel(pod, rayv1.LabelReplicaIndex)) >= rayspec.Replicas(group)
}
