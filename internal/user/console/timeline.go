package console

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/view"
)

// shortestWait is the least that counts as a wait. Times are stored in whole seconds.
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
	waiting, number := firstWait(job), int32(0)
	for _, record := range stored.Attempts {
		if record.Number != number+1 { // Earlier records are gone, and with them when this wait began.
			waiting.Start = nil
		}
		attempts = append(attempts, attempt{
			status: attemptStatus(&record), Number: record.Number,
			Phases:  phasesOf(waiting, record.StartTime, record.RunningTime, record.EndTime),
			Message: view.AttemptMessage(&record), ExitCode: record.ExitCode, LogTail: record.LogTail,
		})
		waiting, number = waitFrom(job, record.EndTime, view.AttemptSuspended(&record)), record.Number
	}

	next := attempt{status: now, Number: number + 1}
	switch state {
	case rayv1.JobDeploymentStatusNew:
		next.Phases = phasesOf(waiting, nil, nil, nil)
	case rayv1.JobDeploymentStatusSuspended:
		next.Phases = phasesOf(waitFrom(job, waiting.Start, true), nil, nil, nil)
	case rayv1.JobDeploymentStatusValidationFailed:
		next.Phases = []phase{}
	case rayv1.JobDeploymentStatusComplete, rayv1.JobDeploymentStatusFailed,
		rayv1.JobDeploymentStatusRetrying, rayv1.JobDeploymentStatusSuspending:
		if len(attempts) > 0 {
			return attempts
		}
		fallthrough // KubeRay records no attempts.
	default:
		next.Phases = phasesOf(waiting, stored.StartTime, stored.RayJobInfo.StartTime, stored.EndTime)
	}
	return append(attempts, next)
}

// firstWait was a pause if the job has been suspended, and no attempt accounts for that.
func firstWait(job *rayv1.RayJob) phase {
	paused := meta.FindStatusCondition(job.Status.Conditions, rayv1.ConditionJobSuspended) != nil &&
		!slices.ContainsFunc(job.Status.Attempts, func(a rayv1.JobAttempt) bool { return view.AttemptSuspended(&a) })
	return waitFrom(job, &job.CreationTimestamp, paused)
}

// waitFrom names the time before an attempt. Kueue holds a job back by suspending it.
func waitFrom(job *rayv1.RayJob, start *metav1.Time, paused bool) phase {
	switch {
	case view.InQueue(job):
		return phase{Name: "queued", Start: start}
	case paused:
		return phase{Name: "suspended", Start: start}
	default:
		return phase{Name: "waiting", Start: start}
	}
}

// phasesOf takes the times at which each phase began, and the last one's end. Any may be missing.
func phasesOf(waiting phase, starting, running, end *metav1.Time) []phase {
	phases := []phase{}
	if waiting.Start != nil && (starting == nil || starting.Sub(waiting.Start.Time) >= shortestWait) {
		phases = append(phases, phase{waiting.Name, waiting.Start, cmp.Or(starting, running, end)})
	}
	if starting != nil {
		phases = append(phases, phase{"starting", starting, cmp.Or(running, end)})
	}
	if running != nil {
		phases = append(phases, phase{"running", running, end})
	}
	return phases
}

// attemptStatus shows a failure by its reason.
func attemptStatus(record *rayv1.JobAttempt) status {
	result := record.Result()
	if result == rayv1.ResultFailed && record.Reason != "" {
		return status{record.Reason, view.Failed}
	}
	return status{string(result), view.HealthOf(result)}
}
