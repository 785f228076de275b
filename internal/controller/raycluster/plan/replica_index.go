package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// A group of N replicas has the indexes 0 to N-1. GKE's TPU webhook makes a slice's ID and host names
// from its index when the pods are created, so a successor must be created with the index that it keeps.

// creatableIndexes returns the indexes of the replicas that can be created now, towards a group of size.
// If that leaves the group short, awaited is a leaving pod that holds an index or quota.
func (g *group) creatableIndexes(kept []*replica, size int) (indexes []int, awaited *corev1.Pod) {
	leaving, holders := g.leavingPods(kept), map[int]*corev1.Pod{}
	for _, pod := range filter(leaving, g.holdsIndex) {
		holders[numberLabel(pod, rayv1.LabelReplicaIndex)] = pod
	}
	room, quotaHolder := g.quotaRoom(kept, leaving)
	for _, index := range g.nextIndexes(kept, size-len(kept)) {
		switch {
		case holders[index] != nil:
			awaited = holders[index]
		case len(indexes) < room:
			indexes = append(indexes, index)
		default:
			awaited = quotaHolder
		}
	}
	if len(kept)+len(indexes) >= g.wanted {
		return indexes, nil
	}
	return indexes, awaited
}

// nextIndexes returns the lowest n indexes that no replica keeps. A single-host surge takes those of
// the workers that it will replace.
func (g *group) nextIndexes(kept []*replica, n int) (indexes []int) {
	taken, takenForGood := sets.New[int](), sets.New[int]()
	for _, r := range kept {
		taken.Insert(r.index)
		if g.hosts > 1 || !r.has(g.in.revision.outdated) {
			takenForGood.Insert(r.index)
		}
	}
	var replaced []int
	for index := range g.wanted {
		if !taken.Has(index) {
			indexes = append(indexes, index)
		} else if !takenForGood.Has(index) {
			replaced = append(replaced, index)
		}
	}
	indexes = append(indexes, replaced...)
	for index := g.wanted; len(indexes) < n; index++ {
		if !taken.Has(index) {
			indexes = append(indexes, index)
		}
	}
	return indexes[:n]
}

// leavingPods returns the group's pods that are deleted or about to be, and not yet abandoned.
func (g *group) leavingPods(kept []*replica) []*corev1.Pod {
	return without(g.pods, sets.New(podsOf(kept)...).Has)
}

// holdsIndex reports whether a leaving pod's successor has to wait for it. A drain or a rollout is
// meant to overlap with the successor, which a single host can: it has no peers to mislead.
func (g *group) holdsIndex(pod *corev1.Pod) bool {
	overlaps := g.hosts == 1 && (g.in.rolls() || hasDrainTimeout(pod))
	return g.indexed && !overlaps && !raypod.Dead(pod) && (pod.Spec.NodeName != "" || raypod.Ready(pod))
}

// misplaced returns the replicas that a rollout has left above the group's size, once it has removed
// the last outdated one. A multi-host surge ends so, as it needs indexes of its own.
func (g *group) misplaced(kept []*replica) []*replica {
	if !g.in.wasRolling(g.name) || slices.ContainsFunc(kept, withPod(g.in.revision.outdated)) {
		return nil
	}
	return filter(kept, withPod(func(pod *corev1.Pod) bool { return g.in.outOfRange(g.spec, pod) }))
}

// outOfRange holds only for a pod that was made to be replaced, so that an upgrade of the operator stops
// no other. It spares the single hosts of an autoscaled group, in which each scale-down leaves a gap.
func (in *inputs) outOfRange(spec *rayv1.WorkerGroupSpec, pod *corev1.Pod) bool {
	if pod.Annotations[rayv1.AnnotationSurge] == "" || (rayspec.Hosts(spec) == 1 && in.autoscaling()) {
		return false
	}
	return int64(numberLabel(pod, rayv1.LabelReplicaIndex)) >= rayspec.Replicas(spec)
}
