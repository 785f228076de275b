package plan

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/raypod"
)

// planPods plans the head and each group apart, so that one group's trouble holds up no other.
func (p *planner) planPods() {
	p.chooseIssuer()
	p.planHead()
	if p.rolls() {
		p.stamp()
	}

	removed := maps.Clone(p.pods.workers)
	for i := range p.cluster.Spec.WorkerGroupSpecs {
		group := &p.cluster.Spec.WorkerGroupSpecs[i]
		p.planGroup(group)
		delete(removed, group.GroupName)
	}
	for _, name := range slices.Sorted(maps.Keys(removed)) {
		p.deletePods(workersOf(name), "the group is no longer in the spec", removed[name])
	}
}

// unusable reports whether Ray will never run in a pod again, or at all.
func (p *planner) unusable(pod *corev1.Pod) bool {
	return dead(pod) || p.certificateWillNotCome(pod)
}

func describeUnusable(pod *corev1.Pod) string {
	if cause, found := raypod.Pod(pod); found {
		return cause.String()
	}
	return "Ray does not run there"
}
