package job

import (
	"slices"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
	"github.com/remora-ray/remora/internal/validate"
)

// cleanUp handles a job that has its final result.
func (p *planner) cleanUp() {
	if p.status.EndTime == nil {
		p.status.EndTime = stamp(p.now)
	}
	stopping := p.stopAbandonedJob()
	printing := p.retireSubmitter()
	if len(validate.JobCleanUp(&p.job.Spec, p.settings.Limits)) > 0 {
		return
	}
	policy := p.duePolicy()
	if policy == rayv1.DeleteNone || (stopping || printing) && !p.reached(p.status.EndTime.Add(logPatience)) {
		return
	}

	switch {
	case policy == rayv1.DeleteSelf:
		p.write(change.Delete(p.job))
	case !p.ownsCluster() || p.Cluster.DeletionTimestamp != nil:
	case policy == rayv1.DeleteCluster:
		p.write(change.Delete(p.Cluster))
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
		p.write(change.Update(p.Cluster, suspended))
	}
}

// duePolicy returns the strongest policy that is due, and wakes the job for the next one.
func (p *planner) duePolicy() rayv1.DeletionPolicyType {
	switch status := p.status; {
	case status.JobDeploymentStatus == rayv1.JobDeploymentStatusFailed:
		return p.strongestDue(p.stepsAfterFailure())
	case status.JobStatus == rayv1.JobStatusSucceeded:
		return p.strongestDue(p.stepsAfterSuccess())
	default:
		// A stopped job is neither, so it loses only what it would have lost either way.
		either := slices.MinFunc([]rayv1.DeletionPolicyType{
			p.strongestDue(p.stepsAfterSuccess()), p.strongestDue(p.stepsAfterFailure()),
		}, byStrength)
		return slices.MaxFunc([]rayv1.DeletionPolicyType{either, p.strongestDue(p.shutdown())}, byStrength)
	}
}

func byStrength(a, b rayv1.DeletionPolicyType) int { return a.Strength() - b.Strength() }

// A step is a policy that applies some seconds after the job's end.
type step struct {
	policy rayv1.DeletionPolicyType
	after  int32
}

func (p *planner) strongestDue(steps []step) rayv1.DeletionPolicyType {
	due := []rayv1.DeletionPolicyType{rayv1.DeleteNone}
	for _, step := range steps {
		if p.reached(p.status.EndTime.Add(time.Duration(step.after) * time.Second)) {
			due = append(due, step.policy)
		}
	}
	return slices.MaxFunc(due, byStrength)
}

func (p *planner) stepsAfterSuccess() []step {
	strategy := p.job.Spec.DeletionStrategy
	switch {
	case strategy == nil:
		return p.shutdown()
	case strategy.OnSuccess != nil:
		return []step{{*strategy.OnSuccess.Policy, p.job.Spec.TTLSecondsAfterFinished}}
	default:
		return rulesFor(strategy, rayv1.JobStatusSucceeded)
	}
}

func (p *planner) stepsAfterFailure() []step {
	strategy := p.job.Spec.DeletionStrategy
	switch {
	case strategy == nil:
		return p.shutdown()
	case strategy.OnFailure != nil:
		return []step{{*strategy.OnFailure.Policy, p.job.Spec.TTLSecondsAfterFinished}}
	}
	// Rules on Ray's FAILED cover every failure, unless the user has told the two apart.
	steps := rulesFor(strategy, "")
	if len(steps) == 0 || p.status.JobStatus == rayv1.JobStatusFailed {
		steps = append(steps, rulesFor(strategy, rayv1.JobStatusFailed)...)
	}
	return steps
}

// rulesFor returns the rules on one of Ray's results, or with "" those on the RayJob's failure.
func rulesFor(strategy *rayv1.DeletionStrategy, result rayv1.JobStatus) (steps []step) {
	for _, rule := range strategy.DeletionRules {
		if on := rule.Condition.JobStatus; on == nil && result == "" || on != nil && *on == result {
			steps = append(steps, step{rule.Policy, rule.Condition.TTLSeconds})
		}
	}
	return steps
}

func (p *planner) shutdown() []step {
	switch spec := &p.job.Spec; {
	case !spec.ShutdownAfterJobFinishes:
		return nil
	case p.settings.DeleteAfterFinish:
		return []step{{rayv1.DeleteSelf, spec.TTLSecondsAfterFinished}}
	default:
		return []step{{rayv1.DeleteCluster, spec.TTLSecondsAfterFinished}}
	}
}
