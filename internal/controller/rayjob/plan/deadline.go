package plan

import (
	"fmt"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// deadline returns when one of the spec's limits passes, or zero if it is not set.
func (in *inputs) deadline(seconds *int32) time.Time {
	if seconds == nil || *seconds <= 0 || in.status.StartTime == nil {
		return time.Time{}
	}
	return in.status.StartTime.Add(time.Duration(*seconds) * time.Second)
}

func (in *inputs) activeDeadline() time.Time { return in.deadline(in.job.Spec.ActiveDeadlineSeconds) }

func (in *inputs) preRunningDeadline() time.Time {
	return in.deadline(in.job.Spec.PreRunningDeadlineSeconds)
}

// nextDeadline returns when a deadline next passes for the attempt under way, or zero.
func (in *inputs) nextDeadline() time.Time {
	switch {
	case in.beforeRunning():
		return in.next(in.activeDeadline(), in.preRunningDeadline())
	case in.status.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning:
		return in.next(in.activeDeadline())
	default:
		return time.Time{}
	}
}

// missedDeadline returns the failure for a deadline that has passed, or nil.
func (in *inputs) missedDeadline() *failure {
	var reason, message string
	switch spec := &in.job.Spec; {
	case in.reached(in.activeDeadline()):
		reason = rayv1.ReasonDeadlineExceeded
		message = fmt.Sprintf("the %d s of spec.activeDeadlineSeconds have passed", *spec.ActiveDeadlineSeconds)
	case in.beforeRunning() && in.reached(in.preRunningDeadline()):
		reason = rayv1.ReasonPreRunningDeadlineExceeded
		message = fmt.Sprintf("the %d s of spec.preRunningDeadlineSeconds have passed", *spec.PreRunningDeadlineSeconds)
	default:
		return nil
	}
	if cause := in.status.Cause; cause != "" {
		message += "; the job was held up by: " + cause
	}
	return &failure{reason, message}
}

// interrupted reports whether the attempt is suspended or out of time.
func (in *inputs) interrupted() bool {
	return in.job.Spec.SuspendRequested() || in.missedDeadline() != nil
}

// planInterruption ends an interrupted attempt that is not Running yet.
func (in *inputs) planInterruption() step {
	if in.job.Spec.SuspendRequested() {
		return in.planSuspension()
	}
	return in.planFailure(in.missedDeadline())
}
