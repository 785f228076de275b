package plan

import (
	"fmt"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// A state says which step a RayJob needs. It is derived on each reconcile, and never stored. A job
// that succeeds goes through:
//
//	Idle → NoCluster → Starting → Held → Submitting → Submitted → Ended → Finished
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

	stateInterrupted // It is suspended or out of time.
	stateEdited      // The spec has changed since the attempt began.
	stateNoCluster   // Its cluster does not exist.
	stateStarting    // Its cluster exists, and may not be ready yet.

	// Waiting.

	stateAwaitingUser // The user is to submit the job, and set spec.jobId.

	// Running.

	stateHeld         // It is pinned to a head, and nothing may submit yet.
	stateStartingOver // While it was held, it lost its head or was edited so that it needs another cluster.
	stateSubmitting   // It may be submitted, and Ray has not shown it yet.
	stateSubmitted    // Ray has the job.
	stateUnconfirmed  // Something may have ended the attempt, and Ray has not been polled since.
	stateFailing      // The attempt has failed without a result from Ray. See run.failure.
	stateSuspending   // It is to be suspended, and Ray has no result.
	stateEnded        // Ray has a result.

	// Initializing or Running.

	stateIDTaken // Another job has its ID.

	// Retrying or Suspending.

	stateTearingDown // The attempt is over, and its pods must go before the next begins.

	// Complete or Failed.

	stateStopping // The operator has failed the job, and Ray may still be running it.
	stateFinished // Only clean-up is left.
)

// classify names the job's state.
func classify(in *inputs) state {
	switch stored := in.status.JobDeploymentStatus; {
	case in.job.DeletionTimestamp != nil:
		return stateDeleting
	case in.restored && !in.reached(restoreEnd(in.job)):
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
	case mustStopJob(in.status):
		return stateStopping
	case stored.Finished():
		return stateFinished
	default:
		return stateIdle
	}
}

func classifyInitializing(in *inputs) state {
	switch {
	case in.interrupted():
		return stateInterrupted
	case in.invalid == nil && in.held() && len(in.editedFields()) > 0:
		return stateEdited
	case in.Cluster == nil:
		return stateNoCluster
	case !in.mode.traits().userSubmits && in.idHolder() != nil: // At once, as the holder waits for this job.
		return stateIDTaken
	default:
		return stateStarting
	}
}

func classifyRunning(in *inputs) state {
	switch r := newRun(in); {
	case in.held() && (in.headLoss() != "" || in.headUnready() || in.editNeedsCluster()):
		return stateStartingOver
	case in.idTaken:
		return stateIDTaken
	case r.in.status.JobStatus.Terminal():
		return stateEnded
	case !r.confirmed:
		return stateUnconfirmed
	case r.failure() != nil:
		return stateFailing
	case in.job.Spec.SuspendApplies():
		return stateSuspending
	case rayEverHadJob(r.in.status):
		return stateSubmitted
	case r.in.held():
		return stateHeld
	default:
		return stateSubmitting
	}
}

// planState takes the step for a state.
func (in *inputs) planState(s state) step {
	switch s {
	case stateIdle:
		return in.planNewAttempt()
	case stateInterrupted:
		return in.planInterruption()
	case stateEdited:
		return in.planEdits()
	case stateNoCluster:
		return in.planCluster()
	case stateStarting:
		return in.with(in.copyClusterStatus).planStart()
	case stateAwaitingUser:
		return in.with(in.copyClusterStatus).planWaitForUser()
	case stateIDTaken:
		return in.with(in.copyClusterStatus).planFailure(in.takenID())
	case stateStartingOver:
		return in.with(in.copyClusterStatus).planStartOver()
	case stateHeld, stateSubmitting, stateSubmitted, stateUnconfirmed, stateFailing, stateSuspending, stateEnded:
		return newRun(in).planState(s)
	case stateTearingDown:
		return in.planTearDown()
	case stateStopping:
		return in.with(in.defaultEndTime).planStop()
	case stateFinished:
		return in.with(in.defaultEndTime).planCleanUp(false)
	case stateDeleting:
		return in.planDeletion()
	case stateRestoring:
		return step{wakeAt: restoreEnd(in.job)}
	case stateStatusLost:
		return in.planResume()
	case stateClusterUnreadable:
		return step{blocker: raystatus.Stalled(rayv1.ReasonClusterUnreadable, "%s", in.Unreadable)}
	case stateReclaiming: // addReclaim makes the writes.
		return step{blocker: reclaimingClusters}
	}
	panic(fmt.Sprint("no step for state ", s))
}

// planState takes the step for a state that rests on Ray's answer.
func (r run) planState(s state) step {
	switch s {
	case stateHeld:
		return r.planHold()
	case stateSubmitting:
		return r.planSubmission()
	case stateSubmitted:
		return r.planFollow()
	case stateUnconfirmed:
		return r.planWaitForPoll()
	case stateFailing:
		return r.planFailure()
	case stateSuspending:
		return r.planSuspension()
	case stateEnded:
		return r.planEnd()
	}
	panic(fmt.Sprint("no step for state ", s))
}

// awaitsReadableCluster reports whether the job must stand still, as the way to its Ray is in a spec
// that cannot be read. Ray keeps the result meanwhile. Deadlines and a suspension still apply.
func (in *inputs) awaitsReadableCluster() bool {
	// Before it runs, an edit may move the job away from a cluster that is not its own.
	return in.Unreadable != "" && !in.interrupted() &&
		(in.running() || in.beforeRunning() && (in.ownCluster != nil || !in.editNeedsCluster()))
}

func (in *inputs) running() bool {
	return in.status.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning
}

func (in *inputs) beforeRunning() bool {
	state := in.status.JobDeploymentStatus
	return state == rayv1.JobDeploymentStatusInitializing || state == rayv1.JobDeploymentStatusWaiting
}
