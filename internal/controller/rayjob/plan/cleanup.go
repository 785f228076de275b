package plan

import (
	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/retention"
	"github.com/remora-ray/remora/internal/model/validate"
)

// cleanUp handles a job that has its final result.
func (p *planner) cleanUp() {
	if p.status.EndTime == nil {
		p.status.EndTime = raystatus.Time(p.now)
	}
	stopping := p.stopAbandonedJob()
	printing := p.retireSubmitter()
	if len(validate.JobCleanUp(&p.job.Spec, p.settings.Limits)) > 0 {
		return
	}
	policy := retention.Due(&p.job.Spec, p.status, p.settings.DeleteAfterFinish, p.reached)
	if policy == rayv1.DeleteNone || (stopping || printing) && !p.reached(p.status.EndTime.Add(logPatience)) {
		return
	}

	switch {
	case policy == rayv1.DeleteSelf:
		p.write(change.DeleteUnchanged(p.job).Because("the job has finished, and its clean-up policy is due"))
	case !p.ownsCluster() || p.Cluster.DeletionTimestamp != nil:
	case policy == rayv1.DeleteCluster:
		p.write(change.Delete(p.Cluster).Because("the job has finished, and its clean-up policy is due"))
		p.plan.Confirm = true
	case policy == rayv1.DeleteWorkers:
		p.suspendWorkers()
	}
}

func (p *planner) suspendWorkers() {
	suspended, changed := p.Cluster.DeepCopy(), false
	for i := range suspended.Spec.WorkerGroupSpecs {
		if group := &suspended.Spec.WorkerGroupSpecs[i]; group.Suspend == nil || !*group.Suspend {
			group.Suspend, changed = new(true), true
		}
	}
	if changed {
		p.write(change.Update(p.Cluster, suspended).Because("the job has finished, and its clean-up policy removes the workers"))
		p.plan.Confirm = true
	}
}
