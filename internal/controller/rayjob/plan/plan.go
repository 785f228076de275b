// Package plan decides what to do about a RayJob. It is pure.
//
// Start at state.go: classify names the job's state, and planState maps each state to a step. How a
// job gets to Ray is in mode.go, and where its cluster comes from in source.go.
//
// An attempt is one try to run the job, with one cluster and one ID. Four rules keep its result right:
//
//   - Ray decides. A submitter's exit matters only for a job that Ray has never had.
//   - An attempt is pinned to one head, which is in the stored status before anything may submit.
//   - A job in Ray counts only if this RayJob submitted it, whatever its ID.
//   - Nothing is concluded from a poll of Ray that is older than the event in question.
package plan

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/rayquery"
)

// Plan is what one reconcile is to do, in this order. Its writes rest on the status as stored, and
// its status rests on none of its writes, so the operator may die between any two of them.
type Plan struct {
	// JobWant is what the watcher is to poll in Ray and send to it, or nil for nothing.
	JobWant *rayquery.JobWant
	// PollRequest goes into the next Snapshot, as long as there is a JobWant.
	PollRequest PollRequest
	// Checkpoint is the new value of rayv1.AnnotationCheckpoint, or empty to leave it.
	Checkpoint string
	// Finalizer is whether the RayJob is to have the operator's finalizer.
	Finalizer bool
	// Confirm asks to check that the cached RayJob is current, before writes that cannot be undone.
	Confirm bool
	// Writes are made in order. The first that fails stops the rest.
	Writes []change.Write
	// WakeAt is when to reconcile again although nothing has changed, or zero for never.
	WakeAt time.Time

	in   *inputs
	step step
}

// Decide plans one reconcile of a RayJob. It changes none of its arguments.
func Decide(job *rayv1.RayJob, snapshot Snapshot, settings Settings, now time.Time) Plan {
	in := newInputs(job, snapshot, settings, now)
	s := in.planReconcile()
	p := Plan{Finalizer: in.needsFinalizer(s), Confirm: s.confirm, Writes: s.writes, WakeAt: s.wakeAt, in: in, step: s}
	p.JobWant, p.PollRequest = in.query(s)
	p.Checkpoint = in.nextCheckpoint(s, p.Finalizer)
	return p
}

// planReconcile takes the step for the job's state, and adds the upkeep that does not depend on that.
func (in *inputs) planReconcile() step {
	state := classify(in)
	s := combine(in.planAbandonedPods(), in.planState(state), step{wakeAt: in.nextDeadline()})
	if state == stateDeleting || state == stateRestoring {
		return s
	}
	s.status = cmp.Or(s.status, in.status)
	next := in.withStatus(s.status)
	if state != stateStatusLost && state != stateClusterUnreadable {
		s = next.addReclaim(s)
	}
	return next.addGang(combine(s, next.planSubmitterUpkeep(), next.planEditCondition()))
}

func (in *inputs) needsFinalizer(s step) bool {
	if in.job.DeletionTimestamp != nil {
		return s.delaysDeletion
	}
	active := s.status != nil && !s.status.JobDeploymentStatus.Finished() &&
		s.status.JobDeploymentStatus != rayv1.JobDeploymentStatusValidationFailed
	return active || slices.Contains(in.job.Finalizers, rayv1.FinalizerRayJob)
}

// AllWrites returns every write that the plan asks for, in order.
func (p Plan) AllWrites() []change.Write { return p.Writes }

// Fallback returns the writes to make in place of Writes, given those that failed. There are none
// unless a policy forbids keeping a submitter's pod for its log, which must not hold up the job.
func (p Plan) Fallback(failures []change.Failure) []change.Write {
	if len(failures) == 0 || !change.Lasting(failures[0].Err) || change.Kind(failures[0].Write.Object) != "Pod" {
		return nil
	}
	in := *p.in
	in.cannotKeepPods = true
	if writes := in.planReconcile().writes; !reflect.DeepEqual(writes, p.Writes) {
		return writes
	}
	return nil
}
