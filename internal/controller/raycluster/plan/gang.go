package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/gang"
)

// planGang returns the earlier steps with the writes to the batch scheduler's objects, and with their
// new pods made members of the gang.
func (in *inputs) planGang(s step) step {
	members, scheduler := in.gang(), in.settings.Scheduler
	if members == nil {
		return s
	}
	planned := scheduler.Plan(members, in.snapshot.GangObjects)
	for _, write := range planned.Writes {
		// A gang that has started can do with an outdated group, and must not go without replacements.
		s.children = append(s.children, ChildWrite{Write: write, Essential: !members.Placed()})
	}
	if planned.Blocker != nil {
		s.add(in.holdPodsFor(planned.Blocker))
		s.batches = without(s.batches, Batch.Creates)
	}
	s.add(step{blocker: planned.Waiting, warnings: slices.Concat(planned.Warnings, members.Overruled(scheduler))})

	for _, batch := range filter(s.batches, Batch.Creates) {
		marks := scheduler.Marks(members, batch.scope.group)
		for _, write := range batch.Writes {
			pod := write.Object.(*corev1.Pod)
			marks.Apply(&pod.ObjectMeta, &pod.Spec)
		}
	}
	return s
}

// gang returns nil if there is no batch scheduler, or if its objects are to stay as they are.
func (in *inputs) gang() *gang.Gang {
	switch {
	case in.settings.Scheduler == nil:
	case in.suspending() && len(in.pods.own) == 0: // The quota is in use until the last pod has gone.
		return gang.Empty(in.cluster)
	case !in.suspending() && in.mayReconcile:
		return gang.Of(in.cluster, in.cluster, in.pods.own, in.settings.Manifest)
	}
	return nil
}
