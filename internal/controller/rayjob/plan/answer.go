package plan

import (
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	// silenceNoticeDelay is how long Ray may fail to answer before the status says so.
	silenceNoticeDelay = 3 * time.Second
	// minOwnSilence is how long this very process must have failed to reach Ray before it gives up.
	// An operator that has just started may not have a network yet.
	minOwnSilence = 15 * time.Second
	// maxMessage leaves room for the 20,000 characters of log that Ray puts in a failure's message.
	maxMessage = 24 << 10
)

// rayEverHadJob reports whether, by this status, Ray has shown the attempt's job. KubeRay may have
// stored other words as its status.
func rayEverHadJob(status *rayv1.RayJobStatus) bool {
	shown := status.JobStatus
	return shown == rayv1.JobStatusPending || shown == rayv1.JobStatusRunning || shown.Terminal()
}

// jobReachedRay also counts what only the watcher knows: Ray may have accepted the job, and lost it since.
func (in *inputs) jobReachedRay() bool { return rayEverHadJob(in.draft) || in.Ray.Seen }

// recordRayJob copies Ray's last answer into the status, unless that has a result already.
func (in *inputs) recordRayJob(status *rayv1.RayJobStatus) {
	jobInRay := in.Ray.Job
	if jobInRay == nil || status.JobStatus.Terminal() {
		return
	}
	if status.Head != nil {
		status.Head.Held = false
	}
	message := jobInRay.Message
	if jobInRay.Status == ray.JobFailed { // Only then does it quote the job's output.
		message = in.mask(message)
	}
	status.JobStatus, status.Message = rayv1.JobStatus(jobInRay.Status), raystatus.Clip(message, maxMessage)
	status.RayJobInfo = rayv1.RayJobStatusInfo{
		StartTime: raystatus.Time(jobInRay.StartTime),
		EndTime:   raystatus.Time(jobInRay.EndTime),
	}
}

// recordSilence stores since when Ray has not answered, so that a restart does not reset the timeout.
func (in *inputs) recordSilence(status *rayv1.RayJobStatus) {
	switch since := &status.JobStatusCheckFailureStartTime; {
	case in.Ray.TriedAt.IsZero():
	case !in.Ray.Failing():
		*since = nil
	case *since == nil && in.expired(in.silenceNoticeAt()):
		*since = raystatus.Time(in.Ray.FailingSince)
	}
}

// silenceNoticeAt returns when the status is to say that Ray does not answer. It is past if Ray does.
func (in *inputs) silenceNoticeAt() time.Time {
	return in.Ray.FailingSince.Add(min(silenceNoticeDelay, in.settings.StatusTimeout))
}

// ownSilenceEnd returns when this process has tried long enough to reach Ray. It is past if Ray answers.
func (in *inputs) ownSilenceEnd() time.Time { return in.Ray.FailingSince.Add(minOwnSilence) }

// silenceDeadline returns when Ray's silence fails the attempt, or zero if it is not silent.
func (in *inputs) silenceDeadline() time.Time {
	since, timeout := in.draft.JobStatusCheckFailureStartTime, in.settings.StatusTimeout
	if since == nil || !in.Ray.Failing() {
		return time.Time{}
	}
	return latest(since.Add(timeout), in.Ray.FailingSince.Add(min(minOwnSilence, timeout)))
}
