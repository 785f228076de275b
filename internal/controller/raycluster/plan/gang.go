package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/gang"
)

// planGang keeps the batch scheduler's objects true, and makes the planned pods members of the gang.
func (p *planner) planGang(valid bool) {
	scheduler := p.options.Scheduler
	var members *gang.Gang
	switch {
	case scheduler == nil:
		return
	case p.suspending() && len(p.pods.all) == 0: // The quota is in use until the last pod has gone.
		members = gang.Empty(p.cluster)
	case p.suspending() || !valid:
		return
	default:
		members = gang.Of(p.cluster, p.cluster, p.pods.all, p.options.Manifest)
	}

	planned := scheduler.Plan(members, p.seen.gangObjects)
	p.warnings = slices.Concat(p.warnings, planned.Warnings, members.Overruled(scheduler))
	for _, write := range planned.Writes {
		// A gang that has started can do with an outdated group, and must not go without replacements.
		p.children = append(p.children, childStep{write, !members.Placed()})
	}
	if obstacle := planned.Blocker; obstacle != nil {
		p.block(obstacle.Reason, obstacle.Message)
		p.batches = slices.DeleteFunc(p.batches, batch.creates)
	}
	p.blocker = cmp.Or(p.blocker, planned.Waiting)

	for _, batch := range p.batches {
		if !batch.creates() {
			continue
		}
		marks := scheduler.Marks(members, batch.writes[0].Object.GetLabels()[rayv1.LabelGroup])
		for _, write := range batch.writes {
			if pod, ok := write.Object.(*corev1.Pod); ok {
				marks.Apply(&pod.ObjectMeta, &pod.Spec)
			}
		}
	}
}
