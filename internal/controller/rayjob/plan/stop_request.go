package plan

import (
	"cmp"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

var stopping = raystatus.Waiting("Stopping", "the job is being stopped")

func (in *inputs) stopRequested() bool { return rayspec.StopRequested(in.job) }

// planStopped ends a job that Ray does not have, and that nothing can submit any more.
func (in *inputs) planStopped() step {
	return in.withChanges(func(status *rayv1.RayJobStatus) {
		status.JobStatus, status.Message = rayv1.JobStatusStopped, "the job was stopped before this attempt reached Ray"
		status.StartTime = cmp.Or(status.StartTime, raystatus.Time(in.now))
	}).planCompletion("")
}

// planStopRequest has Ray stop the job, whose result then ends the attempt as usual. A submitter that has
// been let go cannot be called back, so its job is waited for.
func (r run) planStopRequest() step {
	in := r.in
	switch absent := r.poll.answered && in.Ray.Unknown() && !in.jobReachedRay(); {
	case in.heldInDraft(), absent && !in.submitterState().busy:
		return in.planStopped()
	case in.submitterState().busy:
		return combine(step{blocker: stopping, stopJob: true}, r.planRunningUpkeep())
	default:
		return combine(step{blocker: stopping, stopJob: true}, r.planPolling())
	}
}
