package plan

import (
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
)

// submissionNoticeDelay is how long a user may take to submit before the status says so.
const submissionNoticeDelay = 10 * time.Second

var waitingForJobID = raystatus.Waiting("WaitingForJobID", "submit the job to Ray, then set spec.jobId")

// In interactiveMode the user submits the job, and then sets spec.jobId.
type interactiveMode struct{ baseMode }

// planStart moves on to Waiting once the cluster is ready, unless spec.jobId names another RayJob's job.
func (interactiveMode) planStart(in *inputs) step {
	var s step
	if in.draft.JobID != "" {
		s.poll = in.freshPoll(pollCauses{head: in.headRun()})
	}
	switch blocker, status := in.startBlocker(), in.draft.DeepCopy(); {
	case blocker != nil:
		return step{blocker: blocker}
	case in.source.shared && status.JobID != in.newJobID():
		return step{draft: in.withJobID(in.newJobID()).draft}
	case s.poll != nil && s.poll.pending:
		return s
	case in.idTaken:
		return combine(s, in.planFailure(in.takenID()))
	default:
		status.JobDeploymentStatus, status.DashboardURL = rayv1.JobDeploymentStatusWaiting, in.dashboardURL()
		return combine(s, in.withDraft(status).planWaitForUser())
	}
}

func (interactiveMode) planSubmitterProgress(r run) step {
	in := r.in
	if !in.Ray.Unknown() || in.draft.Head == nil {
		return step{}
	}
	if noticeAt := in.draft.Head.Since.Add(submissionNoticeDelay); !in.expired(noticeAt) {
		return step{wakeAt: noticeAt}
	}
	return step{blocker: raystatus.Waiting("JobNotSubmitted",
		"waiting for a job with the ID %s to be submitted", in.draft.JobID)}
}

// planWaitForUser moves from Waiting to Running once the user has given the job's ID.
func (in *inputs) planWaitForUser() step {
	switch status := in.draft.DeepCopy(); {
	case in.specBlocker == nil && in.editLeavesWaiting():
		return in.planStartOver()
	case validate.UsableJobID(in.job.Spec.JobID): // Before any deadline: it may have run while the operator was down.
		status.JobDeploymentStatus, status.JobID = rayv1.JobDeploymentStatusRunning, in.job.Spec.JobID
		return step{draft: status}
	case in.interrupted():
		return in.planInterruption()
	case !in.source.acquired(in):
		return in.planCluster()
	default:
		return step{draft: status, blocker: waitingForJobID}
	}
}

// editLeavesWaiting reports whether the user no longer means to submit to this cluster. An edit of
// rayClusterSpec does not say that, and the user's job may already be running.
func (in *inputs) editLeavesWaiting() bool { return in.edited(fieldSelector, fieldMode) }

// editMakesValid reports whether the job's only fault is to be Waiting in another mode, and this
// reconcile takes it out of that state.
func (in *inputs) editMakesValid() bool {
	return in.specBlocker != nil && in.specBlocker.Reason == rayv1.ReasonInvalidJobStatus &&
		in.editLeavesWaiting() && classify(in) == stateAwaitingUser
}

// takeCorrectedID puts spec.jobId in the draft if the user has changed an ID that a Running attempt
// has not found in Ray.
func (in *inputs) takeCorrectedID() {
	id := in.job.Spec.JobID
	following := in.running() && in.job.DeletionTimestamp == nil && !in.awaitsReadableCluster()
	if following && in.awaitsUsersJob() && id != in.draft.JobID && validate.UsableJobID(id) {
		in.draft = in.withJobID(id).draft
		in.Ray, in.JobsWithSameID, in.idTaken = rayquery.JobAnswer{}, nil, false // They are about the old ID.
	}
}

// userDeadline returns by when Ray must have the job that the user submits, or zero.
func (in *inputs) userDeadline() time.Time {
	if !in.awaitsUsersJob() || in.draft.Head == nil {
		return time.Time{}
	}
	return in.draft.Head.Since.Add(in.settings.StatusTimeout)
}

func (in *inputs) awaitsUsersJob() bool {
	return in.mode.userSubmits && !rayEverHadJob(in.draft)
}
