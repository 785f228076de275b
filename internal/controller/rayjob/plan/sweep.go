package plan

import (
	"slices"
	"strconv"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// sweepOrderDelay is how long after a job's creation all that count as older are known. Kubernetes keeps
// whole seconds, so one of them may be created a moment later.
const sweepOrderDelay = 2 * time.Second

// SweepOf names the sweep in which a job holds a place or waits for one, if any.
func SweepOf(job *rayv1.RayJob) string {
	if state := job.Status.JobDeploymentStatus; state.Finished() || rayv1.ManagedElsewhere(job.Spec.ManagedBy) {
		return ""
	}
	return job.Labels[rayv1.LabelSweep]
}

// NextInSweep returns those of a sweep's jobs that may start now. Each counts the waiting jobs ahead of it
// too, so it does not matter whether the cache shows their start yet.
func NextInSweep(jobs []*rayv1.RayJob) (next []*rayv1.RayJob) {
	taken := len(filter(jobs, HoldsSweepPlace))
	waiting := filter(jobs, WaitsInSweep)
	slices.SortFunc(waiting, rayspec.ByAge)
	for ahead, job := range waiting {
		if limit := sweepLimit(job); limit == 0 || taken+ahead < limit {
			next = append(next, job)
		}
	}
	return next
}

// WaitsInSweep reports whether an unfinished job would start if it had a place.
func WaitsInSweep(job *rayv1.RayJob) bool {
	invalid := job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusValidationFailed
	return !HoldsSweepPlace(job) && rayspec.WantsToRun(job) && !invalid
}

// HoldsSweepPlace reports whether a job has started, and has not ended. It keeps its place between attempts.
func HoldsSweepPlace(job *rayv1.RayJob) bool {
	switch job.Status.JobDeploymentStatus {
	case rayv1.JobDeploymentStatusNew, rayv1.JobDeploymentStatusSuspended, rayv1.JobDeploymentStatusValidationFailed:
		return false
	default:
		return !job.Status.JobDeploymentStatus.Finished()
	}
}

// sweepLimit is 0 for none.
func sweepLimit(job *rayv1.RayJob) int {
	limit, _ := strconv.Atoi(job.Annotations[rayv1.AnnotationSweepLimit]) // Validation refuses any other text.
	return limit
}

// planSweepTurn has a blocker while a valid job that wants to run may not begin an attempt.
func (in *inputs) planSweepTurn() (s step) {
	limit, sweep := sweepLimit(in.job), SweepOf(in.job)
	if limit == 0 || sweep == "" || HoldsSweepPlace(in.job) {
		return s
	}
	// The cache's copy of this job may be another version, and its status may call it invalid.
	self := new(*in.job)
	self.Status = rayv1.RayJobStatus{}
	jobs := append(filter(in.Sweep, func(job *rayv1.RayJob) bool { return job.UID != self.UID }), self)
	s.wakeAt = in.next(in.job.CreationTimestamp.Add(sweepOrderDelay))
	if !s.wakeAt.IsZero() || !slices.Contains(NextInSweep(jobs), self) {
		s.blocker = raystatus.Waiting(rayv1.ReasonWaitingForSweep,
			"waiting for its turn in sweep %s, which runs %d at a time", sweep, limit)
	}
	return s
}
