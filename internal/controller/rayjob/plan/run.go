package plan

import (
	"fmt"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// A run is a Running attempt, brought up to date with Ray's answer. Like inputs, it is read-only.
type run struct {
	// in has Ray's answer in its draft.
	in *inputs
	// headLoss says what has become of the attempt's head. It is empty while that lives.
	headLoss string
	poll     *poll
	// polledSinceCause means that Ray has been polled since whatever could end the attempt.
	polledSinceCause bool
}

func newRun(in *inputs) run {
	in = in.withClusterStatus().withChanges(in.recordRayJob, in.recordSilence)
	r := run{in: in, headLoss: in.headLoss()}
	r.poll = in.freshPoll(r.pollCauses())
	// One failed call must not let a deadline or a suspension undo a job that has finished.
	mayAnswer := r.headLoss == "" || in.headMayReturn()
	retrying := in.interrupted() && !r.poll.answered && mayAnswer && !in.expired(in.ownSilenceEnd())
	r.polledSinceCause = !r.poll.pending && !retrying
	if r.polledSinceCause && r.headLoss == "" && !in.draft.JobStatus.Terminal() {
		r.in = in.withChanges(func(status *rayv1.RayJobStatus) { in.pinHead(status, r.poll) })
	}
	return r
}

func (r run) pollCauses() pollCauses {
	in := r.in
	causes := pollCauses{
		headLoss:       r.headLoss,
		submitterEnded: in.submitterState().ended,
		deadlinePassed: in.expired(in.activeDeadline()),
		suspended:      in.job.Spec.SuspendApplies(),
		stopRequested:  in.stopRequested(),
		raySilent:      in.expired(in.silenceDeadline()),
		userTooLate:    in.expired(in.userDeadline()),
	}
	if r.headLoss != "" || in.draft.Head == nil {
		causes.head = in.headRun()
	}
	if in.submissionEdited() {
		causes.edit = in.job.Generation
	}
	return causes
}

// maySubmit reports whether the job may go to Ray now.
func (r run) maySubmit() bool { return r.headLoss == "" && r.in.clearedToSubmit() }

// planPolling stores Ray's answer and goes on polling. Each step of a job that has not ended starts with it.
func (r run) planPolling() step {
	in := r.in
	s := step{draft: in.draft, poll: r.poll, fetchLogTail: in.job.Spec.SuspendApplies()}
	s.wakeAt = in.next(in.silenceNoticeAt(), in.silenceDeadline(), in.userDeadline())
	if in.Ray.Failing() && in.draft.JobStatusCheckFailureStartTime != nil {
		s.blocker = raystatus.Waiting("RayUnreachable", "Ray does not answer: %s", in.Ray.Error)
	}
	return s
}

// planWaitForPoll decides nothing until Ray has been polled.
func (r run) planWaitForPoll() step {
	s := r.planPolling()
	s.blocker, s.wakeAt = r.in.storedBlocker(), r.in.next(s.wakeAt, r.in.ownSilenceEnd())
	return s
}

// planHold ends the hold once that is safe. Nothing submits before a later reconcile has read that back.
func (r run) planHold() step {
	r.in = r.in.withChanges(r.in.recordSubmissionEdits, func(status *rayv1.RayJobStatus) {
		r.in.endHoldIfSafe(status.Head, r.poll)
	})
	return r.planRunningUpkeep()
}

// planSubmission submits the job, with any edit that has come in time.
func (r run) planSubmission() step {
	r.in = r.in.withChanges(r.in.recordSubmissionEdits)
	return r.planRunningUpkeep()
}

// planFollow follows a job that Ray has.
func (r run) planFollow() step {
	if r.in.draft.JobStatus == rayv1.JobStatusPending {
		return combine(r.planRunningUpkeep(), step{blocker: raystatus.Waiting("JobPending", "%s", r.in.draft.Message)})
	}
	return r.planRunningUpkeep()
}

// planRunningUpkeep is what every attempt that goes on needs: the poll, its submitter and its Service.
func (r run) planRunningUpkeep() step {
	return combine(r.planPolling(), r.in.mode.planSubmitterProgress(r), r.in.planService())
}

func (r run) planFailure() step {
	in := *r.in
	if in.Ray.Preparation.Final { // A retry would take another cluster to fail in the same way.
		in.job = new(*in.job)
		in.job.Spec.BackoffLimit = nil
	}
	return combine(r.planPolling(), in.planFailure(r.failure()))
}

func (r run) planSuspension() step { return combine(r.planPolling(), r.in.planSuspension()) }

// planEnd takes Ray's result. While it waits for the log, a new submitter pod may start to print that.
func (r run) planEnd() step {
	s := r.in.planResult()
	if s.draft.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning {
		return combine(s, r.in.planOpenGates(s.poll))
	}
	return s
}

// failure returns why the attempt has failed although Ray has given no result, or nil.
func (r run) failure() *failure {
	in, id := r.in, r.in.draft.JobID
	unknown, silent := r.poll.answered && in.Ray.Unknown(), in.expired(in.silenceDeadline())
	// With fault tolerance, a new head may yet answer, or may show that the driver lives.
	mayGoOn := !silent && (in.headMayReturn() && !r.poll.answered || r.headLoss != "" && in.driverOutlivedHead())

	switch missed, submitter := in.missedDeadline(), in.submitterState(); {
	case missed != nil:
		return missed
	case r.headLoss != "" && !mayGoOn:
		return &failure{rayv1.ReasonHeadLost, lostWithHead + ": " + r.headLoss}
	case unknown && in.jobReachedRay():
		return &failure{rayv1.ReasonJobLost, jobUnknown}
	case in.Ray.Rejection != "":
		return submissionFailure("Ray refused the job: " + in.Ray.Rejection)
	case unknown && in.Ray.Preparation.Failure != "":
		return submissionFailure(in.Ray.Preparation.Failure)
	case unknown && submitter.failure != "":
		return submissionFailure("the submitter failed before Ray had the job: " + submitter.failure)
	case unknown && submitter.ended:
		return &failure{rayv1.ReasonAppFailed, "the submitter ended without submitting a job with the ID " + id}
	case unknown && in.expired(in.userDeadline()):
		return submissionFailure("Ray has no job with the ID " + id)
	case unknown && silent:
		return submissionFailure("Ray has not accepted the job: " + in.Ray.Error)
	case silent && in.headUnready(): // A dead node's pods are evicted only later.
		return &failure{rayv1.ReasonHeadLost, lostWithSilentHead + ": " + in.Ray.Error}
	case silent:
		message := fmt.Sprintf("Ray has not answered for %v: %s", in.settings.StatusTimeout, in.Ray.Error)
		return &failure{rayv1.ReasonStatusCheckTimeoutExceeded, message}
	}
	return nil
}

// planService keeps a Service of a name that outlasts attempts. The job does not depend on it.
func (in *inputs) planService() step {
	if in.ownCluster == nil || in.source.shared || in.Cluster.DeletionTimestamp != nil {
		return step{}
	}
	writes, err := dependent.Sync(in.Service,
		manifest.StableHeadService(rayv1.KindRayJob, in.job, in.Cluster, in.head(), in.settings.Manifest))
	if err != nil {
		return step{blocker: raystatus.Waiting(rayv1.ReasonServiceNameTaken, "%v", err)}
	}
	return writeStep(writes...)
}
