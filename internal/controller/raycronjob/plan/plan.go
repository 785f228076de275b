// Package plan decides which RayJobs a RayCronJob creates and deletes. It is pure.
//
// A tick is a time that the schedule names. Its job is named after it, so no tick runs twice.
package plan

import (
	"slices"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
)

// Plan is what one reconcile is to do, in this order.
type Plan struct {
	// Confirm asks to check that the cached RayCronJob is current, before writes that cannot be undone.
	Confirm bool
	// Upkeep adopts restored jobs and deletes old ones. It may free the quota that Writes need, but
	// they do not wait for it.
	Upkeep []change.Write
	// Writes start a tick's job. The first that fails stops the rest.
	Writes []change.Write
	// WakeAt is when to reconcile again although nothing has changed, or zero for never.
	WakeAt time.Time

	in   *inputs
	step step
}

// Decide plans one reconcile of a RayCronJob. It changes none of its arguments.
func Decide(cronJob *rayv1.RayCronJob, snapshot Snapshot, settings Settings, now time.Time) Plan {
	in := newInputs(cronJob, snapshot, settings, now)
	if cronJob.DeletionTimestamp != nil {
		return Plan{in: in}
	}
	upkeep, s := in.planAdoptions(), step{last: in.lastTick()}
	switch schedule, problems := validate.CronJob(cronJob, settings.Limits); {
	case len(problems) > 0:
		s.blocker = raystatus.Stalled(rayv1.ReasonInvalidCronJobSpec, "%s", validate.Message(problems))
	case cronJob.Spec.Suspend:
		s.blocker = raystatus.Waiting(rayv1.ReasonCronJobSuspended, "suspended")
		upkeep = append(upkeep, in.planHistoryLimits()...)
	default:
		s = in.planTick(timetable{schedule, settings.Zone})
		upkeep = append(upkeep, in.planHistoryLimits()...)
	}
	confirm := len(upkeep) > 0 || slices.ContainsFunc(s.writes, change.Write.Deletes)
	return Plan{Confirm: confirm, Upkeep: upkeep, Writes: s.writes, WakeAt: s.next, in: in, step: s}
}

// AllWrites returns every write that the plan asks for, in order.
func (p Plan) AllWrites() []change.Write { return slices.Concat(p.Upkeep, p.Writes) }
