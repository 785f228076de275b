package plan

import (
	"cmp"
	"time"

	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	// logGracePeriod is how long a built-in submitter gets to print the rest of the log.
	logGracePeriod = 30 * time.Second

	maxAttempts       = 5
	maxAttemptMessage = 1024
	maxLogTail        = 2048

	lostWithHead       = "the job was lost with its head"
	lostWithSilentHead = lostWithHead + ", which is not ready and does not answer"
	jobUnknown         = "Ray no longer knows the job: its head restarted, or its record was deleted"
	resultUnknown      = "the script outlived its head and may have succeeded, " +
		"but Ray could not record its exit code; see its log"
)

var submitterFinishing = raystatus.Waiting("SubmitterFinishing", "waiting for the submitter to finish")

// failure is why an attempt failed.
type failure struct{ reason, message string }

func submissionFailure(message string) *failure {
	return &failure{rayv1.ReasonSubmissionFailed, message}
}

// lostInRay reports whether a failure's reason means that Ray has lost the job, and with it the log.
func lostInRay(reason string) bool {
	return reason == rayv1.ReasonHeadLost || reason == rayv1.ReasonJobLost
}

// planResult turns Ray's result into the RayJob's, once the log is safe. Its step has a draft and a poll.
func (in *inputs) planResult() step {
	in = in.withChanges(in.recordEnd)
	submitter, grace := in.submitterState(), in.settings.SubmitterGrace
	if submitter.builtIn {
		grace = min(grace, logGracePeriod)
	}
	graceEnd := in.draft.RayJobInfo.EndTime.Add(grace)
	printing := submitter.busy && in.headLoss() == "" && !in.job.Spec.SuspendApplies()

	s, fetched := in.planLogTail()
	s.draft = in.draft
	if printing && !in.expired(graceEnd) {
		return combine(s, step{blocker: submitterFinishing, wakeAt: graceEnd})
	}
	if !fetched {
		return s
	}
	return combine(s, in.planOutcome(printing))
}

func (in *inputs) recordEnd(status *rayv1.RayJobStatus) {
	status.JobStatusCheckFailureStartTime = nil
	status.RayJobInfo.EndTime = cmp.Or(status.RayJobInfo.EndTime, raystatus.Time(in.now))
	// The log that corrects Ray's FAILED may be readable only at a later poll.
	if in.Ray.Job != nil && in.Ray.Job.Status == ray.JobSucceeded && status.JobStatus == rayv1.JobStatusFailed {
		status.JobStatus, status.Message = rayv1.JobStatusSucceeded, in.Ray.Job.Message
	}
}

// planOutcome completes or fails the attempt by Ray's result.
func (in *inputs) planOutcome(submitterOverdue bool) step {
	reason, message, deadline := "", in.draft.Message, in.activeDeadline()
	if submitterOverdue {
		reason = rayv1.ReasonGracePeriodExceeded
	}
	switch {
	case in.draft.JobStatus != rayv1.JobStatusFailed:
		return in.planCompletion(reason)
	case !deadline.IsZero() && in.draft.RayJobInfo.EndTime.After(deadline):
		// The operator was down at the deadline, and must not retry now.
		return in.planFailure(&failure{rayv1.ReasonDeadlineExceeded, message})
	case in.diedWithHead() && !in.driverOutlivedHead():
		return in.planFailure(&failure{rayv1.ReasonHeadLost, lostWithHead + "\n" + message})
	case in.diedWithHead() && in.Ray.Job.ExitCode == nil:
		return in.planFailure(&failure{rayv1.ReasonResultUnknown, resultUnknown + "\n" + message})
	default:
		return in.planFailure(&failure{cmp.Or(reason, rayv1.ReasonAppFailed), in.explain(message)})
	}
}

func (in *inputs) planCompletion(reason string) step {
	status := in.draft.DeepCopy()
	status.JobDeploymentStatus, status.Reason = rayv1.JobDeploymentStatusComplete, reason
	status.EndTime, status.Head = raystatus.Time(in.now), nil
	if status.JobStatus == rayv1.JobStatusSucceeded {
		status.Succeeded = new(ptr.Deref(status.Succeeded, 0) + 1)
	}
	in.recordAttempt(status)
	return step{draft: status}
}

// planFailure counts a failed attempt, and retries if that is allowed and could help.
func (in *inputs) planFailure(f *failure) step {
	status, message := in.draft.DeepCopy(), f.message
	if f.reason == rayv1.ReasonHeadLost {
		message = in.explainHeadLoss(message)
	}
	if lostInRay(f.reason) && in.jobReachedRay() {
		status.JobStatus = rayv1.JobStatusFailed
	}
	timedOut := f.reason == rayv1.ReasonDeadlineExceeded || f.reason == rayv1.ReasonStatusCheckTimeoutExceeded
	mayStillRun := timedOut || f.reason == rayv1.ReasonHeadLost && in.headMayReturn()
	if !mayStillRun || in.draft.JobStatus.Terminal() {
		status.Head = nil // A Failed job that keeps its head is owed a stop, and this one needs none.
	}

	status.Failed = new(ptr.Deref(status.Failed, 0) + 1)
	setState(status, rayv1.JobDeploymentStatusRetrying, f.reason, raystatus.Clip(in.mask(message), maxMessage))
	canRetry := !timedOut && !in.source.shared && !in.mode.userSubmits
	if !canRetry || *status.Failed > ptr.Deref(in.job.Spec.BackoffLimit, 0) {
		status.JobDeploymentStatus, status.EndTime = rayv1.JobDeploymentStatusFailed, raystatus.Time(in.now)
	}
	in.recordAttempt(status)
	event := change.Warning("Run", f.reason, "Attempt %d failed: %s", lastAttempt(status).Number, in.eventText(message))
	return step{draft: status, events: []change.Event{event}}
}

func (in *inputs) planSuspension() step {
	status := in.withChanges(in.recordAttempt).draft
	status.JobDeploymentStatus = rayv1.JobDeploymentStatusSuspending
	lastAttempt(status).Reason = string(rayv1.ResultSuspended)
	return step{draft: status}
}

// recordAttempt adds the attempt that has just ended to status.attempts.
func (in *inputs) recordAttempt(status *rayv1.RayJobStatus) {
	number := ptr.Deref(in.stored.Failed, 0) + 1 // KubeRay counted its attempts, and kept no record.
	if last := lastAttempt(status); last != nil {
		number = last.Number + 1
	}
	status.Attempts = append(status.Attempts, rayv1.JobAttempt{
		Number:         number,
		JobID:          status.JobID,
		RayClusterName: status.RayClusterName,
		StartTime:      status.StartTime,
		EndTime:        raystatus.Time(in.now),
		Reason:         status.Reason,
		Message:        raystatus.Clip(status.Message, maxAttemptMessage),
	})
	status.Attempts = status.Attempts[max(0, len(status.Attempts)-maxAttempts):]
	in.recordResult(status)
}

// recordResult adds what Ray has said of the job's end to the last attempt.
func (in *inputs) recordResult(status *rayv1.RayJobStatus) {
	attempt := lastAttempt(status)
	if attempt == nil {
		return
	}
	attempt.JobStatus, attempt.RunningTime = status.JobStatus, status.RayJobInfo.StartTime
	if jobInRay := in.Ray.Job; jobInRay != nil && rayEverHadJob(status) {
		attempt.ExitCode, attempt.LogTail = jobInRay.ExitCode, raystatus.ClipStart(in.mask(in.Ray.Log), maxLogTail)
	}
}

func lastAttempt(status *rayv1.RayJobStatus) *rayv1.JobAttempt {
	if len(status.Attempts) == 0 {
		return nil
	}
	return &status.Attempts[len(status.Attempts)-1]
}
