package plan

import (
	"fmt"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// deadline returns when one of the spec's limits passes, or zero if it is not set.
func (in *inputs) deadline(seconds *int32) time.Time {
	if seconds == nil || *seconds <= 0 || in.draft.StartTime == nil {
		return time.Time{}
	}
	return in.draft.StartTime.Add(time.Duration(*seconds) * time.Second)
}

func (in *inputs) activeDeadline() time.Time { return in.deadline(in.job.Spec.ActiveDeadlineSeconds) }

// preRunningDeadline is zero once the attempt is Running.
func (in *inputs) preRunningDeadline() time.Time {
	if !in.beforeRunning() {
		return time.Time{}
	}
	return in.deadline(in.job.Spec.PreRunningDeadlineSeconds)
}

// nextDeadline returns when a deadline next passes for the attempt under way, or zero.
func (in *inputs) nextDeadline() time.Time {
	if !in.beforeRunning() && !in.running() {
		return time.Time{}
	}
	return in.next(in.activeDeadline(), in.preRunningDeadline())
}

// missedDeadline returns the failure for a deadline that has passed, or nil.
func (in *inputs) missedDeadline() *failure {
	spec := &in.job.Spec
	if in.expired(in.activeDeadline()) {
		return in.outOfTime(rayv1.ReasonDeadlineExceeded, "activeDeadlineSeconds", *spec.ActiveDeadlineSeconds)
	}
	if in.expired(in.preRunningDeadline()) {
		return in.outOfTime(
			rayv1.ReasonPreRunningDeadlineExceeded, "preRunningDeadlineSeconds", *spec.PreRunningDeadlineSeconds)
	}
	return nil
}

func (in *inputs) outOfTime(reason, field string, seconds int32) *failure {
	message := fmt.Sprintf("the %d s of spec.%s have passed", seconds, field)
	if in.draft.Cause != "" {
		message += "; the job was held up by: " + in.draft.Cause
	}
	return &failure{reason, message}
}

// interrupted reports whether the attempt is stopped, suspended or out of time.
func (in *inputs) interrupted() bool {
	return in.stopRequested() || in.job.Spec.SuspendApplies() || in.missedDeadline() != nil
}

// planInterruption ends an interrupted attempt that is not Running yet.
func (in *inputs) planInterruption() step {
	switch {
	case in.stopRequested():
		return in.planStopped()
	case in.job.Spec.SuspendApplies():
		return in.planSuspension()
	default:
		return in.planFailure(in.missedDeadline())
	}
}
