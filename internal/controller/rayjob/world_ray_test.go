package rayjob

import (
	"reflect"
	"slices"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// A run is one execution of the entrypoint.
type run struct {
	ray.Job
	cluster  string
	stopping bool
	// dead means that the driver died with its head. A fault-tolerant cluster still shows it.
	dead bool
	// foreign means that the RayJob did not submit it.
	foreign bool
}

type rayWorld struct {
	session            string // Empty while Ray is down.
	storedSession      string // What a fault-tolerant cluster keeps.
	storedFor          string
	jobs               map[string]*run
	runs               []*run
	headsLost          int
	unreportedRestarts int32

	// result is how running jobs end. They go on while it is empty.
	result         ray.JobStatus
	driverOnWorker bool
	silent         bool
	rejects        bool
	submittersHang bool
	userIdle       bool
	// skipVerification is for tests that tamper with Ray's records, which then prove nothing.
	skipVerification bool
}

func (w *world) startRay() {
	if w.storedFor != string(w.cluster.UID) || rayspec.GcsBackend(&w.cluster.Spec, nil) == "" {
		w.storedSession, w.storedFor, w.jobs = "session_"+string(w.uid()), string(w.cluster.UID), map[string]*run{}
	}
	w.session = w.storedSession
}

func (w *world) killRay() {
	if w.session == "" {
		return
	}
	w.session = ""
	w.headsLost++
	for _, job := range w.jobs {
		job.dead = job.dead || job.DriverAgent == ""
	}
}

// restartRay restarts Ray in its pod, and the kubelet is slow to say so.
func (w *world) restartRay() {
	if w.session != "" && w.cluster != nil && w.job != nil && w.job.Spec.Mode() != rayv1.SidecarMode {
		w.killRay()
		w.startRay()
		w.unreportedRestarts++
	}
}

func (w *world) submit(id string) { w.accept(ray.Submission{ID: id}) }

func (w *world) accept(submission ray.Submission) {
	id, job := submission.ID, &run{cluster: w.storedFor, Job: ray.Job{
		Status: ray.JobPending, StartTime: w.now, Entrypoint: submission.Entrypoint, Metadata: submission.Metadata,
	}}
	if slices.ContainsFunc(w.runs, func(earlier *run) bool { return earlier.cluster == job.cluster }) {
		w.t.Fatalf("the job ran twice in one attempt: %+v", w.status())
	}
	w.jobs[id], w.runs = job, append(w.runs, job)
}

// submitForeignJob gives Ray a job that someone else has submitted, with the same command. It runs for ever.
func (w *world) submitForeignJob(id string, metadata map[string]string) *run {
	w.jobs[id] = &run{foreign: true, Job: ray.Job{
		Status: ray.JobRunning, StartTime: w.now, Entrypoint: "python train.py", Message: foreignMessage,
		Metadata: metadata,
	}}
	return w.jobs[id]
}

const foreignMessage = "someone else's job"

func (w *world) runRay() {
	if w.session == "" {
		return
	}
	for _, job := range w.jobs {
		end := func(status ray.JobStatus, code int32) {
			job.Status, job.EndTime, job.ExitCode, job.Message = status, w.now, &code, "Ray says "+string(status)
		}
		switch {
		case job.Status.Terminal(), job.foreign:
		case job.dead && job.stopping:
			end(ray.JobFailed, 1)
		case job.dead:
		case job.stopping:
			end(ray.JobStopped, 143)
		case job.Status == ray.JobPending:
			job.Status = ray.JobRunning
			if workers := w.workers(); w.driverOnWorker && len(workers) > 0 {
				job.DriverAgent = "http://" + workers[0].Status.PodIP + ":52365"
			}
		case w.result == ray.JobFailed:
			end(w.result, 3)
		case w.result != "":
			end(w.result, 0)
		}
	}
}

func (w *world) pollRequested() bool {
	return w.want != nil && (w.answer.TriedAt.IsZero() || !w.answer.TriedSince(w.want.After))
}

// poll does what the watcher promises to do.
func (w *world) poll() {
	if w.want == nil {
		return
	}
	w.now = w.now.Add(time.Millisecond)
	before, want, answer := w.answer, w.want, &w.answer
	w.woken = w.woken || w.pollRequested()
	answer.TriedAt = w.now
	defer func() { w.now = w.now.Add(time.Millisecond) }()

	if w.session == "" || w.silent || w.storedFor != string(want.Cluster.UID) {
		if !answer.Failing() {
			answer.FailingSince, answer.Error, w.woken = w.now, "connection refused", true
		}
		return
	}
	if w.jobs[want.ID] == nil && want.Submit != nil && !want.Stop && !answer.Seen && want.Session == w.session {
		if w.rejects {
			answer.Rejection = "unknown field"
		} else {
			w.accept(*want.Submit)
		}
	}
	answer.Contact, answer.Job = rayquery.Contact{AnsweredAt: w.now, TriedAt: w.now, Session: w.session}, nil
	if job := w.jobs[want.ID]; job != nil {
		answer.Job, answer.Seen = new(job.Job), true
		if want.Stop && !job.Status.Terminal() && want.Allows(w.session) {
			job.stopping, answer.StopAccepted = true, true
			if job.foreign {
				w.t.Fatalf("someone else's job was stopped")
			}
		}
		if want.LogLines > 0 {
			answer.Log, answer.LogDone = "last line\n", true
		}
	}
	before.AnsweredAt, before.TriedAt = w.now, w.now
	w.woken = w.woken || !reflect.DeepEqual(before, *answer)
}

// verifyStatus holds each status that is written against what really happened in Ray.
func (w *world) verifyStatus(before *rayv1.RayJobStatus) {
	after := w.status()
	if after.Message == foreignMessage {
		w.t.Fatalf("the status reports someone else's job: %+v", after)
	}
	if before.JobDeploymentStatus.Finished() &&
		(after.JobDeploymentStatus != before.JobDeploymentStatus || after.Reason != before.Reason) {
		w.t.Fatalf("the final state changed from %+v to %+v", before, after)
	}
	if before.JobStatus.Terminal() && after.JobID == before.JobID && after.RayClusterName == before.RayClusterName &&
		after.JobStatus != before.JobStatus {
		w.t.Fatalf("Ray's result changed from %s to %s", before.JobStatus, after.JobStatus)
	}
	ended := after.JobDeploymentStatus.Finished() || after.JobDeploymentStatus == rayv1.JobDeploymentStatusRetrying
	if !ended || before.JobDeploymentStatus == after.JobDeploymentStatus {
		return
	}

	if w.restored && len(w.runs) == 0 { // The result is from before the backup.
		return
	}

	var truth ray.JobStatus
	job := w.jobs[after.JobID]
	if job != nil && !job.foreign {
		truth = job.Status
	}
	// What the head would say now, if polled.
	reachable := w.session != "" && !w.silent && w.cluster != nil && w.storedFor == string(w.cluster.UID)
	right := true
	switch {
	case after.JobStatus == rayv1.JobStatusStopped && after.RayJobInfo.StartTime == nil:
		// In InteractiveMode the user may submit whatever the RayJob says.
		running := truth != "" && !truth.Terminal() && !job.dead && w.job.Spec.Mode() != rayv1.InteractiveMode &&
			w.cluster != nil && job.cluster == string(w.cluster.UID)
		right = w.job.Annotations[rayv1.AnnotationStop] == "true" && !running
	case after.JobStatus.Terminal() && after.Reason != rayv1.ReasonHeadLost && after.Reason != rayv1.ReasonJobLost:
		right = w.runs[len(w.runs)-1].Status == ray.JobStatus(after.JobStatus) &&
			(after.JobDeploymentStatus == rayv1.JobDeploymentStatusComplete) ==
				(after.JobStatus != rayv1.JobStatusFailed)
	case after.JobDeploymentStatus == rayv1.JobDeploymentStatusComplete:
		right = false
	case after.Reason == rayv1.ReasonHeadLost || after.Reason == rayv1.ReasonJobLost:
		right = w.headsLost > 0 || w.cluster == nil || w.headPod() == nil || w.headPod().DeletionTimestamp != nil
	case after.Reason == rayv1.ReasonSubmissionFailed || after.Reason == rayv1.ReasonAppFailed:
		right = !reachable || truth == ""
	case after.Reason == rayv1.ReasonDeadlineExceeded:
		limit := before.StartTime.Add(time.Duration(*w.job.Spec.ActiveDeadlineSeconds) * time.Second)
		right = !w.now.Before(limit) &&
			(w.answer.Failing() && w.now.Sub(w.answer.FailingSince) >= minOwnSilence || !reachable ||
				!truth.Terminal() || !job.EndTime.Before(limit))
	}
	if !right && !w.skipVerification {
		w.t.Fatalf("the status contradicts Ray, where the job is %q: %+v", truth, after)
	}
}
