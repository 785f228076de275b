package plan

import (
	"cmp"
	"reflect"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
)

const whyCleanUp = "the job has finished, and its clean-up policy is due"

func (in *inputs) defaultEndTime(status *rayv1.RayJobStatus) {
	status.EndTime = cmp.Or(status.EndTime, raystatus.Time(in.now))
}

// planCleanUp ends a finished job's submitter, and applies its deletion policy. That waits a little
// for the rest of the log, and if resultPending, for the result of a job that is being stopped.
func (in *inputs) planCleanUp(resultPending bool) step {
	s, printing := in.planSubmitterEnd()
	s.draft = in.draft
	if len(validate.JobCleanup(&in.job.Spec, in.settings.Limits)) > 0 {
		return s
	}
	policy, nextPolicyAt := in.duePolicy()
	s.wakeAt = in.next(s.wakeAt, nextPolicyAt)

	switch graceEnd := in.draft.EndTime.Add(logGracePeriod); {
	case policy == rayv1.DeleteNone:
	case (resultPending || printing) && !in.expired(graceEnd):
		s.wakeAt = in.next(s.wakeAt, graceEnd)
	case policy == rayv1.DeleteSelf:
		return combine(s, writeStep(change.DeleteUnchanged(in.job).Because(whyCleanUp)))
	case in.ownCluster == nil || in.ownCluster.DeletionTimestamp != nil:
	case policy == rayv1.DeleteCluster:
		return combine(s, confirmedWriteStep(change.Delete(in.ownCluster).Because(whyCleanUp)))
	case policy == rayv1.DeleteWorkers:
		return combine(s, in.planWorkerSuspension())
	}
	return s
}

// planSubmitterEnd ends a submitter that has nothing left to do, and reports whether it may yet print
// more of the log.
func (in *inputs) planSubmitterEnd() (s step, printing bool) {
	reason, submitter := in.draft.Reason, in.submitterState()
	followsLiveJob := reason == rayv1.ReasonStatusCheckTimeoutExceeded && rayEverHadJob(in.draft)
	hasOwnWork := reason == rayv1.ReasonGracePeriodExceeded && !submitter.builtIn
	couldSubmit := !rayEverHadJob(in.draft) || lostInRay(reason) && (!submitter.builtIn || in.hasUserCommand())

	switch graceEnd := in.draft.EndTime.Add(logGracePeriod); {
	case !submitter.busy || followsLiveJob || hasOwnWork:
	case !couldSubmit && !in.expired(graceEnd):
		if in.ownSubmitter != nil && lostInRay(reason) {
			s = in.planNoRetries() // Another pod would find no log, and `kubectl logs` would show that one.
		}
		return combine(s, step{wakeAt: graceEnd}), reason == rayv1.ReasonDeadlineExceeded
	case in.ownSubmitter != nil:
		s = in.planSubmitterStop()
	}
	return s, false
}

func (in *inputs) planWorkerSuspension() step {
	suspended := in.ownCluster.DeepCopy()
	for i := range suspended.Spec.WorkerGroupSpecs {
		suspended.Spec.WorkerGroupSpecs[i].Suspend = new(true)
	}
	if reflect.DeepEqual(suspended, in.ownCluster) {
		return step{}
	}
	return confirmedWriteStep(change.Update(in.ownCluster, suspended).Because(whyCleanUp))
}
