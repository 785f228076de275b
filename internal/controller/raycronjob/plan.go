// Package raycronjob creates the RayJobs of RayCronJobs.
package raycronjob

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
)

// Settings are the operator's choices for all RayCronJobs.
type Settings struct {
	Limits validate.Limits
	// Zone is that of a schedule that names none.
	Zone *time.Location
}

// Snapshot is what a pass has seen beside the RayCronJob.
type Snapshot struct {
	// Jobs are its own RayJobs, and the ownerless ones with its label. The planner does not change them.
	Jobs []*rayv1.RayJob
	// Refusal is the error of a write that this pass has already tried.
	Refusal error
}

// Plan is what a pass is to do. Its status holds once its writes have succeeded.
type Plan struct {
	// Upkeep takes back restored jobs and deletes old ones. It may free the quota that Writes need, but
	// they do not wait for it.
	Upkeep []change.Write
	Writes []change.Write
	Status rayv1.RayCronJobStatus
	// Events go out if the status has changed, and has been written.
	Events []change.Event
	WakeAt time.Time
}

// TouchesJobs reports whether the plan deletes or takes back a job, which must not rest on a
// RayCronJob that has changed since it was cached.
func (p Plan) TouchesJobs() bool {
	return len(p.Upkeep) > 0 || slices.ContainsFunc(p.Writes, func(write change.Write) bool { return write.Verb == change.VerbDelete })
}

const reasonRefused = "FailedToCreateRayJob"

// outcome is how the schedule stands.
type outcome struct {
	reason, cause string
	stalled       bool
}

type planner struct {
	Plan
	cronJob *rayv1.RayCronJob
	jobs    []*rayv1.RayJob // Oldest first.
	now     time.Time
}

// Decide plans one pass for a RayCronJob.
func Decide(cronJob *rayv1.RayCronJob, snapshot Snapshot, settings Settings, now time.Time) Plan {
	p := &planner{Plan: Plan{Status: *cronJob.Status.DeepCopy()}, cronJob: cronJob, now: now}
	if cronJob.DeletionTimestamp != nil {
		return p.Plan
	}
	p.jobs = slices.SortedFunc(slices.Values(snapshot.Jobs), func(a, b *rayv1.RayJob) int { return tickOf(a).Compare(tickOf(b)) })
	p.adoptOrphans()
	p.takeStock()
	p.Status.NextScheduleTime = nil

	schedule, problems := validate.CronJob(cronJob, settings.Limits)
	switch {
	case len(problems) > 0:
		p.report(outcome{rayv1.ReasonInvalidCronJobSpec, validate.Message(problems), true}, "Validate")
		return p.Plan
	case cronJob.Spec.Suspend:
		p.report(outcome{reason: rayv1.ReasonCronJobSuspended, cause: "suspended"}, "Suspend")
	default:
		p.report(p.follow(timetable{schedule, settings.Zone}, snapshot.Refusal), "Schedule")
	}
	p.trimHistory()
	return p.Plan
}

// follow starts the latest tick that is due. Earlier ones that were missed stay missed.
func (p *planner) follow(ticks timetable, refusal error) outcome {
	p.recallLastTick(ticks)
	spec, since := &p.cronJob.Spec, p.cronJob.CreationTimestamp.Time
	if last := p.Status.LastScheduleTime; last != nil {
		since = last.Time
	}
	tick, due := ticks.latest(since, p.now)
	if !due {
		p.await(ticks.next(since))
		return outcome{reason: rayv1.ReasonScheduled}
	}
	p.await(ticks.next(tick))

	when, active := tick.UTC().Format(time.RFC3339), p.active()
	switch deadline := spec.StartingDeadlineSeconds; {
	case deadline != nil && p.now.Unix()-tick.Unix() > *deadline:
		return outcome{reason: rayv1.ReasonMissedSchedule, cause: fmt.Sprintf("the run of %s missed spec.startingDeadlineSeconds", when)}
	case len(active) > 0 && spec.ConcurrencyPolicy == rayv1.ForbidConcurrent:
		return outcome{reason: rayv1.ReasonJobAlreadyActive, cause: fmt.Sprintf("the run of %s waits for RayJob %s", when, active[0].Name)}
	case spec.ConcurrencyPolicy == rayv1.ReplaceConcurrent && slices.ContainsFunc(active, p.beingRestored):
		return outcome{reason: rayv1.ReasonJobAlreadyActive, cause: fmt.Sprintf("the run of %s waits for restored jobs to get their status", when)}
	case refusal != nil:
		return outcome{reasonRefused, refusal.Error(), change.Lasting(refusal)}
	}

	if spec.ConcurrencyPolicy == rayv1.ReplaceConcurrent {
		p.Writes = deletions(active)
		p.Status.Active = nil
	}
	job := jobFor(p.cronJob, tick)
	p.Writes = append(p.Writes, change.Create(job))
	p.Status.LastScheduleTime = new(metav1.NewTime(tick))
	p.Status.Active = newest(append(p.Status.Active, job.Name))
	return outcome{reason: rayv1.ReasonScheduled}
}

// await publishes the tick that it sets the alarm for, as no reader knows the operator's time zone.
func (p *planner) await(tick time.Time) {
	if p.WakeAt = tick; !tick.IsZero() {
		p.Status.NextScheduleTime = new(metav1.NewTime(tick))
	}
}

func (p *planner) report(o outcome, action string) {
	const maxCause = 256
	p.Status.Cause, p.Status.ObservedGeneration = raystatus.Clip(o.cause, maxCause), p.cronJob.Generation
	conditions := raystatus.Conditions{List: &p.Status.Conditions, Generation: p.cronJob.Generation, Now: p.now}
	conditions.Set(rayv1.ConditionReady, !o.stalled, o.reason, o.cause)
	if o.stalled {
		conditions.Set(rayv1.ConditionStalled, true, o.reason, o.cause)
	} else {
		conditions.Set(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks, "")
	}
	if o.cause != "" && p.Status.Cause != p.cronJob.Status.Cause {
		p.Events = append(p.Events, change.Event{
			Warning: o.stalled || o.reason == rayv1.ReasonMissedSchedule || o.reason == reasonRefused, Action: action, Reason: o.reason, Note: o.cause,
		})
	}
}
