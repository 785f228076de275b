package plan

import (
	"cmp"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// A step is what one part of the planner has decided. The zero step does nothing.
type step struct {
	// draft is the next status, but for what Report derives. It is nil if the step leaves it as it is.
	draft *rayv1.RayJobStatus
	// events are sent once draft is stored.
	events  []change.Event
	blocker *raystatus.Blocker
	wakeAt  time.Time

	writes []change.Write
	// confirm is as in Plan.
	confirm bool
	// delaysDeletion keeps the finalizer on a deleted RayJob.
	delaysDeletion bool

	// poll has the watcher follow the job in Ray. A reconcile whose steps have none cancels the watch,
	// and Ray's last answer is forgotten. The fields below count only if there is one.
	poll         *poll
	submission   *ray.Submission
	stopJob      bool
	fetchLogTail bool
}

// combine joins steps in order. A draft replaces any earlier one, so a later step must have been
// planned from inputs that have the earlier draft.
func combine(steps ...step) (all step) {
	for _, s := range steps {
		all = step{
			draft:          cmp.Or(s.draft, all.draft),
			events:         append(all.events, s.events...),
			blocker:        mainBlocker(all.blocker, s.blocker),
			wakeAt:         change.Earliest(all.wakeAt, s.wakeAt),
			writes:         append(all.writes, s.writes...),
			confirm:        all.confirm || s.confirm,
			delaysDeletion: all.delaysDeletion || s.delaysDeletion,
			poll:           cmp.Or(s.poll, all.poll),
			submission:     cmp.Or(s.submission, all.submission),
			stopJob:        all.stopJob || s.stopJob,
			fetchLogTail:   all.fetchLogTail || s.fetchLogTail,
		}
	}
	return all
}

// mainBlocker prefers a stall to a refused submitter pod, that to any other wait, and else the first.
func mainBlocker(first, second *raystatus.Blocker) *raystatus.Blocker {
	if first == nil || second != nil && !first.Stalled && (second.Stalled || second.Reason == reasonSubmitterHasNoPod) {
		return second
	}
	return first
}

func writeStep(writes ...change.Write) step { return step{writes: writes} }

// confirmedWriteStep is for a write that is wrong if the user has just edited or deleted the RayJob.
func confirmedWriteStep(writes ...change.Write) step { return step{writes: writes, confirm: true} }

// create takes the result of a builder. Those fail only on specs that validation refuses.
func create(object change.Object, err error) step {
	if err != nil {
		return step{blocker: raystatus.Stalled(rayv1.ReasonInvalidJobSpec, "%v", err)}
	}
	return writeStep(change.Create(object))
}

// created returns the object of a type that writes create, or nil.
func created[T change.Object](writes []change.Write) (none T) {
	for _, write := range writes {
		if object, ok := write.Object.(T); ok && write.Verb == change.VerbCreate {
			return object
		}
	}
	return none
}

// writeOf returns a test for the writes of one object.
func writeOf(object change.Object) func(change.Write) bool {
	return func(write change.Write) bool { return write.Object == object }
}
