package console

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/ops"
)

// shortestWait is the least that counts as being queued. Times are stored in whole seconds.
const shortestWait = 2 * time.Second

type attempt struct {
	status
	Number   int32   `json:"number"`
	Phases   []phase `json:"phases"`
	Message  string  `json:"message"`
	ExitCode *int32  `json:"exitCode,omitempty"`
	LogTail  string  `json:"logTail"`
}

// A phase without an end goes on.
type phase struct {
	Name  string       `json:"name"`
	Start *metav1.Time `json:"start"`
	End   *metav1.Time `json:"end,omitempty"`
}

// timelineOf returns the attempts that the status records, and then the one that is under way or awaited.
func timelineOf(job *rayv1.RayJob, now status) []attempt {
	var attempts []attempt
	stored, state := &job.Status, job.Status.JobDeploymentStatus
	queued, number := &job.CreationTimestamp, int32(0)
	for _, record := range stored.Attempts {
		if record.Number != number+1 { // Earlier records are gone, and with them when this wait began.
			queued = nil
		}
		if record.RunningTime == nil && record.StartTime.Equal(stored.StartTime) {
			record.RunningTime = stored.RayJobInfo.StartTime
		}
		if record.RunningTime == nil && record.Reason == rayv1.ReasonAppFailed {
			record.RunningTime = record.StartTime // It ran, and was recorded by a release that did not say from when.
		}
		attempts = append(attempts, attempt{
			status: resultOf(&record), Number: record.Number, Phases: phasesOf(queued, record.StartTime, record.RunningTime, record.EndTime),
			Message: record.Message, ExitCode: record.ExitCode, LogTail: record.LogTail,
		})
		queued, number = record.EndTime, record.Number
	}

	next := attempt{status: now, Number: number + 1}
	switch state {
	case rayv1.JobDeploymentStatusNew, rayv1.JobDeploymentStatusSuspended:
		next.Phases = phasesOf(queued, nil, nil, nil)
	case rayv1.JobDeploymentStatusValidationFailed:
		next.Phases = []phase{}
	case rayv1.JobDeploymentStatusComplete, rayv1.JobDeploymentStatusFailed, rayv1.JobDeploymentStatusRetrying, rayv1.JobDeploymentStatusSuspending:
		if len(attempts) > 0 {
			return attempts
		}
		fallthrough // KubeRay records no attempts.
	default:
		next.Phases = phasesOf(queued, stored.StartTime, stored.RayJobInfo.StartTime, stored.EndTime)
	}
	return append(attempts, next)
}

// phasesOf takes the times at which each phase began, and the last one's end. Any may be missing.
func phasesOf(queued, starting, running, end *metav1.Time) []phase {
	phases := []phase{}
	if queued != nil && (starting == nil || starting.Sub(queued.Time) >= shortestWait) {
		phases = append(phases, phase{"queued", queued, cmp.Or(starting, running, end)})
	}
	if starting != nil && starting != running {
		phases = append(phases, phase{"starting", starting, cmp.Or(running, end)})
	}
	if running != nil {
		phases = append(phases, phase{"running", running, end})
	}
	return phases
}

func resultOf(record *rayv1.JobAttempt) status {
	switch {
	case record.Reason == string(rayv1.JobDeploymentStatusSuspended):
		return status{record.Reason, ops.Paused}
	case record.Reason != "":
		return status{record.Reason, ops.Failed}
	case record.JobStatus == rayv1.JobStatusStopped:
		return status{"Stopped", ops.Done}
	default:
		return status{"Succeeded", ops.Done}
	}
}
