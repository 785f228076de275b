// Package retention says what is to be deleted of a finished RayJob, and when.
package retention

import (
	"slices"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// Due returns the strongest policy that is due for a job that has an end time and a valid spec. It
// asks reached about each moment at which one applies. deleteJobs is the operator's setting that
// turns a shutdown into a deletion of the RayJob.
func Due(spec *rayv1.RayJobSpec, status *rayv1.RayJobStatus, deleteJobs bool, reached func(time.Time) bool) rayv1.DeletionPolicyType {
	job := &ended{spec, status, deleteJobs, reached}
	switch status.Result() {
	case rayv1.ResultFailed:
		return job.strongestDue(job.stepsAfterFailure())
	case rayv1.ResultSucceeded:
		return job.strongestDue(job.stepsAfterSuccess())
	default:
		// A stopped job is neither, so it loses only what it would have lost either way.
		either := slices.MinFunc([]rayv1.DeletionPolicyType{
			job.strongestDue(job.stepsAfterSuccess()), job.strongestDue(job.stepsAfterFailure()),
		}, byStrength)
		return slices.MaxFunc([]rayv1.DeletionPolicyType{either, job.strongestDue(job.shutdown())}, byStrength)
	}
}

type ended struct {
	spec       *rayv1.RayJobSpec
	status     *rayv1.RayJobStatus
	deleteJobs bool
	reached    func(time.Time) bool
}

func byStrength(a, b rayv1.DeletionPolicyType) int { return a.Strength() - b.Strength() }

// A step is a policy that applies some seconds after the job's end.
type step struct {
	policy rayv1.DeletionPolicyType
	after  int32
}

func (job *ended) strongestDue(steps []step) rayv1.DeletionPolicyType {
	due := []rayv1.DeletionPolicyType{rayv1.DeleteNone}
	for _, step := range steps {
		if job.reached(job.status.EndTime.Add(time.Duration(step.after) * time.Second)) {
			due = append(due, step.policy)
		}
	}
	return slices.MaxFunc(due, byStrength)
}

func (job *ended) stepsAfterSuccess() []step {
	strategy := job.spec.DeletionStrategy
	switch {
	case strategy == nil:
		return job.shutdown()
	case strategy.OnSuccess != nil:
		return []step{{*strategy.OnSuccess.Policy, job.spec.TTLSecondsAfterFinished}}
	default:
		return rulesFor(strategy, rayv1.JobStatusSucceeded)
	}
}

func (job *ended) stepsAfterFailure() []step {
	strategy := job.spec.DeletionStrategy
	switch {
	case strategy == nil:
		return job.shutdown()
	case strategy.OnFailure != nil:
		return []step{{*strategy.OnFailure.Policy, job.spec.TTLSecondsAfterFinished}}
	}
	// Rules on Ray's FAILED cover every failure, unless the user has told the two apart.
	steps := rulesFor(strategy, "")
	if len(steps) == 0 || job.status.JobStatus == rayv1.JobStatusFailed {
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

func (job *ended) shutdown() []step {
	switch spec := job.spec; {
	case !spec.ShutdownAfterJobFinishes:
		return nil
	case job.deleteJobs:
		return []step{{rayv1.DeleteSelf, spec.TTLSecondsAfterFinished}}
	default:
		return []step{{rayv1.DeleteCluster, spec.TTLSecondsAfterFinished}}
	}
}
