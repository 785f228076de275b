package plan

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// planPods returns the earlier steps with those for the head and the workers. Each group is planned
// apart, so that one group's blocker holds up no other. in.cluster must have the next status.
func (in *inputs) planPods(s step) step {
	if in.recreates() && s.blocker == nil {
		s.add(in.planHashAnnotations())
	}
	switch {
	case in.pods.head != nil:
		s.add(in.planExistingHead())
	case in.headIsLost():
		// Mending an earlier blocker would not help, so this one takes its place.
		s.holdsPods, s.blocker = true, raystatus.Stalled(rayv1.ReasonHeadLost,
			"the head is gone, and the annotation %s forbids a new one", rayv1.AnnotationNoHeadRestart)
	case !s.holdsPods:
		s.add(in.planNewHead())
	}
	if in.rolls() {
		s.add(in.planHashAnnotations())
	}

	removed := maps.Clone(in.pods.byGroup) // What is left of it below is no longer in the spec.
	for i := range in.cluster.Spec.WorkerGroupSpecs {
		g := in.newGroup(i, s.holdsPods)
		planned := g.plan()
		s.add(planned.step)
		if s.blocker == nil && planned.awaited != nil {
			s.add(g.explainWait(planned.awaited, in.nextStartFailures(s.startFailures)))
		}
		delete(removed, g.name)
	}
	for _, name := range slices.Sorted(maps.Keys(removed)) {
		s.add(in.deletePods(groupScope(name), "the group is no longer in the spec", removed[name]...))
	}
	return s
}

// unusable reports whether Ray will never run in a pod again, or at all.
func (in *inputs) unusable(pod *corev1.Pod) bool {
	return raypod.Dead(pod) || in.certificateWillNotCome(pod)
}

func whyUnusable(pod *corev1.Pod) string {
	if blocker, found := raypod.PodBlocker(pod); found {
		return blocker.String()
	}
	return "Ray does not run there"
}

func (in *inputs) planUnlabelledPods() step {
	return in.deletePods(clusterScope, "admission removed or changed the label "+rayv1.LabelCluster,
		in.snapshot.UnlabelledPods...)
}

// planAbandonedPods warns of pods that may still run although nothing waits for them, and takes such a
// head out of its Services. Those publish unready addresses, so workers would keep trying it.
func (in *inputs) planAbandonedPods() step {
	running := without(in.pods.abandoned, raypod.Finished)
	if len(running) == 0 {
		return step{}
	}
	s := warn(fmt.Sprintf("Pod %s was deleted, but its node %s has not confirmed its end, so it counts as gone",
		running[0].Name, running[0].Spec.NodeName))
	for _, head := range filter(running, raypod.IsHead) {
		if _, selected := head.Labels[rayv1.LabelIdentifier]; selected {
			unlabelled := head.DeepCopy()
			delete(unlabelled.Labels, rayv1.LabelIdentifier)
			s.add(writeStep(change.UpdateUnlocked(head, unlabelled)))
		}
	}
	return s
}
