package plan

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// planTick starts the latest tick that is due. Earlier ones that were missed stay missed.
func (in *inputs) planTick(ticks timetable) step {
	last := cmp.Or(in.lastTick(), in.restoredTick(ticks))
	since := cmp.Or(last, in.cronJob.CreationTimestamp.Time)
	tick, due := ticks.latest(since, in.now)
	if !due {
		return step{last: last, next: ticks.next(since)}
	}
	s := step{last: last, next: ticks.next(tick), blocker: in.tickBlocker(tick)}
	if s.blocker != nil {
		return s
	}
	if in.cronJob.Spec.ConcurrencyPolicy == rayv1.ReplaceConcurrent {
		s.writes = deletions(in.jobsThat(active), "spec.concurrencyPolicy is Replace, and the next run is due")
	}
	s.writes, s.started = append(s.writes, change.Create(jobFor(in.cronJob, tick))), tick
	return s
}

// tickBlocker returns why a tick that is due cannot start, or nil.
func (in *inputs) tickBlocker(tick time.Time) *raystatus.Blocker {
	spec, running := &in.cronJob.Spec, in.jobsThat(active)
	run := "the run of " + tick.UTC().Format(time.RFC3339)
	switch deadline := spec.StartingDeadlineSeconds; {
	case deadline != nil && in.now.Unix()-tick.Unix() > *deadline:
		return raystatus.Waiting(rayv1.ReasonMissedSchedule, "%s missed spec.startingDeadlineSeconds", run)
	case spec.ConcurrencyPolicy == rayv1.ForbidConcurrent && len(running) > 0:
		return raystatus.Waiting(rayv1.ReasonJobAlreadyActive, "%s waits for RayJob %s", run, running[0].Name)
	case spec.ConcurrencyPolicy == rayv1.ReplaceConcurrent && slices.ContainsFunc(running, in.beingRestored):
		return raystatus.Waiting(rayv1.ReasonJobAlreadyActive, "%s waits for restored jobs to get their status", run)
	}
	return nil
}

// lastTick returns the latest tick that has run, or the zero time. The jobs count beside the status,
// as the operator may have died between creating one and saying so.
func (in *inputs) lastTick() time.Time {
	for _, job := range slices.Backward(in.jobs) {
		if tick := tickOf(job); !tick.After(in.now) && in.unrecorded(tick) {
			return tick
		}
	}
	return ptr.Deref(in.cronJob.Status.LastScheduleTime, metav1.Time{}).Time
}

// unrecorded reports whether a job's tick is still to be written into the status. One from before the
// RayCronJob was created is that of a restored job. Later ticks may have run, and their jobs be gone
// or not yet restored, so counting from it could repeat them.
func (in *inputs) unrecorded(tick time.Time) bool {
	return later(tick, cmp.Or(in.cronJob.Status.LastScheduleTime, &in.cronJob.CreationTimestamp))
}

func later(t time.Time, than *metav1.Time) bool {
	return !t.IsZero() && (than == nil || t.After(than.Time))
}
