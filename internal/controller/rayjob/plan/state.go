package plan

import (
	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// A state says which step a RayJob needs. It is derived on each reconcile, and never stored. A job
// that succeeds goes through:
//
//	Idle → NoCluster → Starting → (Held) → Submitting → Submitted → RayHasResult → CleaningUp
//
// Held is skipped if Ray has answered and the submitter is ready when the attempt becomes Running.
type state int

const (
	// These hold whatever status.jobDeploymentStatus says.

	stateDeleting          state = iota // The RayJob is being deleted.
	stateRestoring                      // It has just been restored from a backup, and its status may follow.
	stateStatusLost                     // Its status is missing, or is that of an attempt from before the backup.
	stateClusterUnreadable              // Its cluster's spec cannot be decoded, so Ray cannot be reached.
	stateReclaiming                     // It must first adopt or delete a cluster that a restore has left.

	// New, Suspended or ValidationFailed.

	stateIdle // No attempt is under way.

	// Initializing.

	stateInterrupted // It is stopped, suspended or out of time.
	stateEdited      // The spec has changed since the attempt began.
	stateNoCluster   // Its source has not given it a cluster yet.
	stateStarting    // It has its cluster, which may not be ready yet.

	// Waiting.

	stateAwaitingUser // The user is to submit the job, and set spec.jobId.

	// Running.

	stateHeld         // It is pinned to a head, and nothing may submit yet.
	stateStartingOver // While it was held, it lost its head or was edited so that it needs another cluster.
	stateSubmitting   // It may be submitted, and Ray has not shown it yet.
	stateSubmitted    // Ray has the job.
	stateAwaitingPoll // Something may have ended the attempt, and Ray has not been polled since.
	stateFailing      // The attempt has failed without a result from Ray. See run.failure.
	stateToBeStopped  // A user has asked to stop it, and Ray has no result.
	stateSuspending   // It is to be suspended, and Ray has no result.
	stateRayHasResult // The job has ended in Ray, and the RayJob is yet to follow.

	// Initializing or Running.

	stateIDTaken // Another job has its ID.

	// Retrying or Suspending.

	stateTearingDown // The attempt is over, and its pods must go before the next begins.

	// Complete or Failed.

	stateStopping   // The operator has failed the job, and Ray may still be running it.
	stateCleaningUp // Only clean-up is left.
)

// classify names the job's state.
func classify(in *inputs) state {
	switch stored := in.stored.JobDeploymentStatus; {
	case in.job.DeletionTimestamp != nil:
		return stateDeleting
	case in.restored && !in.expired(restoreEnd(in.job)):
		return stateRestoring
	case in.statusLost():
		return stateStatusLost
	case in.awaitsReadableCluster():
		return stateClusterUnreadable
	case in.mustReclaimCluster():
		return stateReclaiming
	case stored == rayv1.JobDeploymentStatusInitializing:
		return classifyInitializing(in)
	case stored == rayv1.JobDeploymentStatusWaiting:
		return stateAwaitingUser
	case stored == rayv1.JobDeploymentStatusRunning:
		return classifyRunning(in)
	case stored == rayv1.JobDeploymentStatusRetrying, stored == rayv1.JobDeploymentStatusSuspending:
		return stateTearingDown
	case mustStopInRay(in.stored):
		return stateStopping
	case stored.Finished():
		return stateCleaningUp
	default:
		return stateIdle
	}
}

func classifyInitializing(in *inputs) state {
	switch {
	case in.interrupted():
		return stateInterrupted
	case in.specBlocker == nil && in.heldInDraft() && len(in.editedFields()) > 0:
		return stateEdited
	case !in.source.acquired(in):
		return stateNoCluster
	case !in.mode.userSubmits && in.idHolder() != nil: // At once, as the holder waits for this job.
		return stateIDTaken
	default:
		return stateStarting
	}
}

func classifyRunning(in *inputs) state {
	// Ray's answer ends the hold if it shows the job.
	switch r, heldBeforeAnswer := newRun(in), in.heldInDraft(); {
	case heldBeforeAnswer && (in.headLoss() != "" || in.headUnready() || in.editNeedsCluster()):
		return stateStartingOver
	case in.idTaken:
		return stateIDTaken
	case r.in.draft.JobStatus.Terminal():
		return stateRayHasResult
	case !r.polledSinceCause:
		return stateAwaitingPoll
	case r.failure() != nil:
		return stateFailing
	case in.stopRequested():
		return stateToBeStopped
	case in.job.Spec.SuspendApplies():
		return stateSuspending
	case rayEverHadJob(r.in.draft):
		return stateSubmitted
	case r.in.heldInDraft():
		return stateHeld
	default:
		return stateSubmitting
	}
}

// stepFor has the step of each state.
var stepFor = map[state]func(*inputs) step{
	stateIdle:         (*inputs).planNewAttempt,
	stateInterrupted:  (*inputs).planInterruption,
	stateEdited:       (*inputs).planEdits,
	stateNoCluster:    (*inputs).planCluster,
	stateStarting:     func(in *inputs) step { return in.withClusterStatus().planStart() },
	stateAwaitingUser: func(in *inputs) step { return in.withClusterStatus().planWaitForUser() },
	stateIDTaken:      func(in *inputs) step { return in.withClusterStatus().planFailure(in.takenID()) },
	stateStartingOver: func(in *inputs) step { return in.withClusterStatus().planStartOver() },

	stateHeld:         withRun(run.planHold),
	stateSubmitting:   withRun(run.planSubmission),
	stateSubmitted:    withRun(run.planFollow),
	stateAwaitingPoll: withRun(run.planWaitForPoll),
	stateFailing:      withRun(run.planFailure),
	stateToBeStopped:  withRun(run.planStopRequest),
	stateSuspending:   withRun(run.planSuspension),
	stateRayHasResult: withRun(run.planEnd),

	stateTearingDown: (*inputs).planTearDown,
	stateStopping:    func(in *inputs) step { return in.withChanges(in.defaultEndTime).planStop() },
	stateCleaningUp:  func(in *inputs) step { return in.withChanges(in.defaultEndTime).planCleanUp(false) },

	stateDeleting:   (*inputs).planDeletion,
	stateRestoring:  func(in *inputs) step { return step{wakeAt: restoreEnd(in.job)} },
	stateStatusLost: (*inputs).planStatusFromCheckpoint,
	stateReclaiming: func(*inputs) step { return step{blocker: reclaimingClusters} }, // addReclaim makes the writes.
	stateClusterUnreadable: func(in *inputs) step {
		return step{blocker: raystatus.Stalled(rayv1.ReasonClusterUnreadable, "%s", in.Unreadable)}
	},
}

// withRun is for a step that rests on Ray's answer.
func withRun(plan func(run) step) func(*inputs) step {
	return func(in *inputs) step { return plan(newRun(in)) }
}

// awaitsReadableCluster reports whether the job must stand still, as the way to its Ray is in a spec
// that cannot be read. Ray keeps the result meanwhile. Deadlines and a suspension still apply.
func (in *inputs) awaitsReadableCluster() bool {
	// Before it runs, an edit may move the job away from a cluster that is not its own.
	return in.Unreadable != "" && !in.interrupted() &&
		(in.running() || in.beforeRunning() && (in.ownCluster != nil || !in.editNeedsCluster()))
}

func (in *inputs) running() bool {
	return in.draft.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning
}

func (in *inputs) beforeRunning() bool {
	state := in.draft.JobDeploymentStatus
	return state == rayv1.JobDeploymentStatusInitializing || state == rayv1.JobDeploymentStatusWaiting
}
