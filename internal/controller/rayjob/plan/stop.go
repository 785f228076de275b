package plan

import (
	"slices"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

// deletionTimeout is how long a deleted RayJob stays, at most, while its job is being stopped in Ray.
const deletionTimeout = 15 * time.Second

// mustStopInRay reports whether the operator has failed a job that Ray may still be running. status.head
// records that: planFailure leaves it set, and planStopInRay clears it once the job has been stopped.
// A job whose dashboard merely went silent keeps its head too, but may be healthy, and is left running.
func mustStopInRay(status *rayv1.RayJobStatus) bool {
	return status.JobDeploymentStatus.Finished() && status.Head != nil &&
		status.Reason != rayv1.ReasonStatusCheckTimeoutExceeded
}

// planStop stops the job in Ray. Clean-up goes on meanwhile.
func (in *inputs) planStop() step {
	s, resultPending := in.planStopInRay()
	return combine(s, in.withDraft(s.draft).planCleanUp(resultPending))
}

// planStopInRay unpins the head once the job has ended or cannot be stopped, and records how it went.
// It reports whether Ray is about to give that result.
func (in *inputs) planStopInRay() (s step, resultPending bool) {
	status := in.withChanges(in.recordRayJob).draft
	status.Message = in.draft.Message // It says why the operator failed the job.
	s = step{draft: status, poll: &poll{}, stopJob: true}

	switch end := status.EndTime.Time; {
	case in.Cluster == nil || in.Ray.Job == nil && in.sessionChanged():
	case in.Ray.Ended():
		if tail, fetched := in.planLogTail(); !fetched {
			return combine(s, tail), true
		}
		in.recordResult(status)
	case in.Ray.Failing():
		if s.wakeAt = in.next(latest(end.Add(in.settings.StatusTimeout), in.ownSilenceEnd())); !s.wakeAt.IsZero() {
			return s, false
		}
	case in.Ray.Unknown() && !in.expired(end.Add(logGracePeriod)): // Until then, a submitter may yet submit it.
		return combine(s, step{wakeAt: end.Add(logGracePeriod)}), false
	case in.Ray.Unknown():
		if s.poll = in.freshPoll(pollCauses{submitterStopped: true}); s.poll.pending {
			return s, false
		}
	default:
		return s, rayEverHadJob(status)
	}
	status.Head = nil // The stop is no longer owed.
	return step{draft: status}, false
}

// planDeletion keeps the finalizer of a deleted RayJob until its job is stopped and nothing of it would be left.
func (in *inputs) planDeletion() step {
	if !slices.Contains(in.job.Finalizers, rayv1.FinalizerRayJob) {
		return step{}
	}
	s := in.planStopBeforeDeletion()
	if s.delaysDeletion {
		return s
	}
	return combine(s, in.planDiscard())
}

// planStopBeforeDeletion delays the deletion until the job has stopped, or that is hopeless.
func (in *inputs) planStopBeforeDeletion() (s step) {
	status, submitter := in.draft, in.ownSubmitter
	started := in.running() || status.Head != nil || rayEverHadJob(status)
	if !started || status.JobStatus.Terminal() || in.Cluster == nil || in.head() == nil {
		return s
	}
	// On a cluster that stays, a submitter that outlived the RayJob could start a job that nobody owns.
	unsubmitted := in.ownCluster == nil && !rayEverHadJob(status) && in.Ray.Job == nil
	if unsubmitted && submitter != nil && submitter.DeletionTimestamp == nil {
		s = writeStep(change.Delete(submitter).Because("the RayJob is being deleted"))
	}
	couldSubmit := unsubmitted && in.submitterPodsLeft()
	s.poll, s.stopJob = in.freshPoll(pollCauses{deleted: true, submitterLeft: couldSubmit}), !in.sessionChanged()

	giveUpAt := in.job.DeletionTimestamp.Add(deletionTimeout)
	if s.poll.pending { // The operator may have been down until now.
		giveUpAt = latest(giveUpAt, s.poll.request.Since.Add(deletionTimeout))
	}
	// A RayJob of the same ID may come next, and must not take a job that is stopping for its own.
	gone := in.Ray.Ended() || !s.poll.pending && s.poll.answered && in.Ray.Job == nil && !couldSubmit
	// A cluster of the job's own goes with it, so one try is enough.
	triedEnough := in.ownCluster != nil && !s.poll.pending || in.expired(giveUpAt)
	s.delaysDeletion, s.wakeAt = !gone && !triedEnough, in.next(giveUpAt)
	return s
}
