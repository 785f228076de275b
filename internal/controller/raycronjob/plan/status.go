package plan

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const (
	// maxCause keeps a row of kubectl get readable. The conditions have the whole text.
	maxCause       = 256
	maxActiveNames = 100

	reasonNotCreated = "FailedToCreateRayJob"
)

// Report returns the status that follows from the plan, given those of its Writes that failed.
func (p Plan) Report(failures []change.Failure) change.Report[rayv1.RayCronJobStatus] {
	report := change.Report[rayv1.RayCronJobStatus]{WakeAt: p.WakeAt}
	if p.in.cronJob.DeletionTimestamp != nil {
		return report
	}
	s, stored := p.step, &p.in.cronJob.Status
	if len(failures) > 0 {
		s.started, s.blocker = time.Time{}, raystatus.FromFailure(failures[0])
		s.blocker.Reason = reasonNotCreated
	}
	if status := p.in.nextStatus(s); !equality.Semantic.DeepEqual(status, stored) {
		report.Status = status
		if s.blocker != nil && status.Cause != stored.Cause {
			report.Events = []change.Event{eventFor(s.blocker)}
		}
	}
	return report
}

func (in *inputs) nextStatus(s step) *rayv1.RayCronJobStatus {
	status := in.cronJob.Status.DeepCopy()
	status.ObservedGeneration, status.Active = in.cronJob.Generation, in.activeNames(s.started)
	// The next tick is published, as no reader knows the operator's time zone.
	status.LastScheduleTime, status.NextScheduleTime = raystatus.Time(cmp.Or(s.started, s.last)), raystatus.Time(s.next)
	for _, job := range in.jobs {
		end := job.Status.EndTime
		if end != nil && job.Status.Result() == rayv1.ResultSucceeded && later(end.Time, status.LastSuccessfulTime) {
			status.LastSuccessfulTime = end.DeepCopy()
		}
	}

	blocker := cmp.Or(s.blocker, &raystatus.Blocker{Reason: rayv1.ReasonScheduled})
	status.Cause = raystatus.Clip(blocker.Message, maxCause)
	conditions := raystatus.Conditions{List: &status.Conditions, Generation: in.cronJob.Generation, Now: in.now}
	conditions.Set(rayv1.ConditionReady, !blocker.Stalled, blocker.Reason, blocker.Message)
	conditions.SetStalled(blocker)
	return status
}

// activeNames names the newest jobs that are active once a tick, unless it is zero, has started.
func (in *inputs) activeNames(started time.Time) (names []string) {
	if started.IsZero() || in.cronJob.Spec.ConcurrencyPolicy != rayv1.ReplaceConcurrent {
		for _, job := range in.jobsThat(active) {
			names = append(names, job.Name)
		}
	}
	if !started.IsZero() {
		names = append(names, jobName(in.cronJob, started))
	}
	return names[max(0, len(names)-maxActiveNames):]
}

func eventFor(blocker *raystatus.Blocker) change.Event {
	switch reason, note := blocker.Reason, blocker.Message; reason {
	case rayv1.ReasonInvalidCronJobSpec:
		return change.Warning("Validate", reason, "%s", note)
	case rayv1.ReasonCronJobSuspended:
		return change.Normal("Suspend", reason, "%s", note)
	case rayv1.ReasonJobAlreadyActive:
		return change.Normal("Schedule", reason, "%s", note)
	default:
		return change.Warning("Schedule", reason, "%s", note)
	}
}
