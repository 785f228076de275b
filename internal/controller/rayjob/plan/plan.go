// Package plan decides what to do about a RayJob. It is pure.
//
// Start at state.go: classify names the job's state, and stepFor maps each state to a step. How a
// job gets to Ray is in mode.go, and where its cluster comes from in source.go. hold.go has the steps
// that lead up to a submission.
//
// Three things are called a job. In names, job is the RayJob, batchJob its submitter's Kubernetes Job,
// and jobInRay what Ray runs. A child is the job's "own" if the RayJob controls it.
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

// Plan is what one reconcile is to do, in this order. The writes follow from the stored status, and
// the next status never assumes that a write succeeded, so the operator may die between any two of them.
type Plan struct {
	// JobWant is what the watcher is to poll, submit or stop in Ray. Nil ends the watch.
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
	// DecidedAt is the time that Decide was given.
	DecidedAt time.Time

	in   *inputs
	step step
}

// Decide plans one reconcile of a RayJob. It changes none of its arguments.
func Decide(job *rayv1.RayJob, snapshot Snapshot, settings Settings, now time.Time) Plan {
	in := newInputs(job, snapshot, settings, now)
	s := in.planReconcile()
	p := Plan{
		Finalizer: in.needsFinalizer(s),
		Confirm:   s.confirm,
		Writes:    s.writes,
		WakeAt:    s.wakeAt,
		DecidedAt: now,
		in:        in,
		step:      s,
	}
	p.JobWant, p.PollRequest = in.jobWant(s)
	p.Checkpoint = in.nextCheckpoint(s, p.Finalizer)
	return p
}

// planReconcile takes the step for the job's state, and adds the upkeep that does not depend on that.
func (in *inputs) planReconcile() step {
	state := classify(in)
	s := combine(in.planAbandonedPods(), stepFor[state](in), step{wakeAt: in.nextDeadline()})
	if state == stateDeleting || state == stateRestoring {
		return s
	}
	s.draft = cmp.Or(s.draft, in.draft)
	next := in.withDraft(s.draft)
	if state != stateStatusLost && state != stateClusterUnreadable {
		s = next.addReclaim(s)
	}
	return next.addGang(combine(s, next.planSubmitterUpkeep(), next.planEditCondition()))
}

func (in *inputs) needsFinalizer(s step) bool {
	if in.job.DeletionTimestamp != nil {
		return s.delaysDeletion
	}
	active := s.draft != nil && !s.draft.JobDeploymentStatus.Finished() &&
		s.draft.JobDeploymentStatus != rayv1.JobDeploymentStatusValidationFailed
	return active || slices.Contains(in.job.Finalizers, rayv1.FinalizerRayJob)
}

// AllWrites returns every write that the plan asks for, in order.
func (p Plan) AllWrites() []change.Write { return p.Writes }

// Replan runs the whole planner again if a policy has refused the edit that keeps a submitter's pod for
// its log, which must not hold up the job. It returns the writes to make in place of Writes, if they differ.
func (p Plan) Replan(failures []change.Failure) []change.Write {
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
