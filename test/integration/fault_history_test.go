package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// history records what really happened, for comparison with what the operator reports.
type history struct {
	mu         sync.Mutex
	violations []string
	// results are Ray's, by submission ID.
	results map[string]ray.JobStatus
	// headLosses has each time that the test took a cluster's head away.
	headLosses map[string][]time.Time
	// jobs has each RayJob as it was last seen, also once it is gone. A restore makes it a new one.
	jobs map[types.UID]*rayv1.RayJob
	// backedUp has the RayJobs of the last backup that have not come back yet, by name.
	backedUp map[string]*rayv1.RayJob
	// restoredFrom has the RayJob that each restored one was.
	restoredFrom map[types.UID]*rayv1.RayJob
}

func newHistory() *history {
	return &history{
		results: map[string]ray.JobStatus{}, headLosses: map[string][]time.Time{},
		jobs: map[types.UID]*rayv1.RayJob{}, backedUp: map[string]*rayv1.RayJob{},
		restoredFrom: map[types.UID]*rayv1.RayJob{},
	}
}

func (h *history) locked(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
}

func (h *history) recordResult(id string, result ray.JobStatus) {
	h.locked(func() { h.results[id] = result })
}

func (h *history) recordHeadLoss(cluster string) {
	h.locked(func() { h.headLosses[cluster] = append(h.headLosses[cluster], time.Now()) })
}

// addViolation needs the lock.
func (h *history) addViolation(format string, args ...any) {
	h.violations = append(h.violations, fmt.Sprintf(format, args...))
}

func (h *history) followJobs(node *fakeNode) {
	onEachVersion(node, func(_, job *rayv1.RayJob) { h.locked(func() { h.recordJob(job) }) })
}

// catchUp waits until the history's own watch works, as it must not miss a job that comes and goes.
func (h *history) catchUp(env *Env) {
	marker := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{GenerateName: "marker-"}, Spec: rayv1.RayJobSpec{
		Entrypoint: "true", ClusterSelector: map[string]string{rayv1.LabelCluster: "none"},
		ManagedBy: new("kueue.x-k8s.io/multikueue"),
	}}
	env.Must(env.Client.Create(env.T.Context(), marker))
	env.Eventually("the history to see a new job", func() (err error) {
		h.locked(func() {
			if h.jobs[marker.UID] == nil {
				err = errors.New("it has not")
			}
		})
		return err
	})
	env.Delete(marker)
}

func (h *history) recordJob(job *rayv1.RayJob) {
	switch before, saved := h.jobs[job.UID], h.restoredFrom[job.UID]; {
	case before == nil:
		h.recordNewJob(job)
	case saved != nil && !h.finishedAtBackup(job) && equality.Semantic.DeepEqual(job.Status, saved.Status):
		return // The restore has written this, perhaps over a later one.
	case before.Status.JobDeploymentStatus.Finished() && resultOf(before) != resultOf(job):
		h.addViolation("the result of RayJob %s changed from %s to %s", job.Name, resultOf(before), resultOf(job))
	}
	if h.finishedAtBackup(job) && job.Status.JobDeploymentStatus != "" &&
		resultOf(job) != resultOf(h.restoredFrom[job.UID]) {
		h.addViolation("RayJob %s was %s at the backup, and is %s after the restore", job.Name,
			resultOf(h.restoredFrom[job.UID]), resultOf(job))
	}
	h.jobs[job.UID] = job
}

func (h *history) recordNewJob(job *rayv1.RayJob) {
	if saved := h.backedUp[job.Name]; saved != nil {
		h.restoredFrom[job.UID] = saved
		delete(h.backedUp, job.Name)
		return
	}
	for _, other := range h.jobs {
		if other.Name == job.Name {
			h.addViolation("RayJob %s was made twice", job.Name)
		}
	}
}

func (h *history) recordBackup(uid types.UID) {
	h.locked(func() {
		if job := h.jobs[uid]; job != nil {
			h.backedUp[job.Name] = job
		}
	})
}

func (h *history) finishedAtBackup(job *rayv1.RayJob) bool {
	saved := h.restoredFrom[job.UID]
	return saved != nil && saved.Status.JobDeploymentStatus.Finished()
}

// ticks counts the jobs that RayCronJobs have made.
func (h *history) ticks() (ticks int) {
	h.locked(func() {
		for _, job := range h.jobs {
			if job.Labels[rayv1.LabelCronJobName] != "" && h.restoredFrom[job.UID] == nil {
				ticks++
			}
		}
	})
	return ticks
}

func resultOf(job *rayv1.RayJob) string {
	return fmt.Sprintf("%s/%s/%s", job.Status.JobDeploymentStatus, job.Status.JobStatus, job.Status.Reason)
}

// checkJobs compares every RayJob with the submissions that Ray has accepted.
func (h *history) checkJobs(runs []ray.Submission) {
	h.mu.Lock()
	defer h.mu.Unlock()
	seen := map[string]bool{}
	for _, run := range runs {
		if seen[run.ID] {
			h.addViolation("the job %s ran twice", run.ID)
		}
		seen[run.ID] = true
		job := h.jobs[types.UID(run.Metadata[ray.MetadataOwner])]
		switch {
		case strings.HasPrefix(run.ID, "by-hand-"):
		case job == nil:
			h.addViolation("the job %s ran, but bears no RayJob's UID", run.ID)
		case h.finishedAtBackup(job):
			h.addViolation("RayJob %s ran again after the restore", job.Name)
		case job.Status.JobID != run.ID &&
			!slices.ContainsFunc(job.Status.Attempts, func(a rayv1.JobAttempt) bool { return a.JobID == run.ID }):
			h.addViolation("the job %s ran, but is no attempt of RayJob %s", run.ID, job.Name)
		}
	}
	for _, job := range h.jobs {
		if job.Status.JobDeploymentStatus.Finished() {
			h.checkResult(job)
		}
	}
}

func (h *history) checkResult(job *rayv1.RayJob) {
	var successes, failures int32
	for _, attempt := range job.Status.Attempts {
		// A result that went with its head cannot be known. The operator may notice a loss late.
		lost := slices.ContainsFunc(h.headLosses[attempt.RayClusterName], func(loss time.Time) bool {
			return loss.After(attempt.StartTime.Add(-time.Minute)) && loss.Before(attempt.EndTime.Add(time.Second))
		})
		var right bool
		switch truth := h.results[attempt.JobID]; {
		case attempt.Reason == string(rayv1.JobDeploymentStatusSuspended):
			continue
		case attempt.JobStatus == rayv1.JobStatusStopped:
			right = (truth == "" || lost) && job.Annotations[rayv1.AnnotationStop] != ""
		case attempt.JobStatus == rayv1.JobStatusSucceeded:
			successes++
			right = truth == ray.JobSucceeded
		default:
			failures++
			right = truth == ray.JobFailed && attempt.JobStatus == rayv1.JobStatusFailed || lost
		}
		if !right {
			h.addViolation("the job %s ended as %q in Ray, but as %s/%s (%s) in RayJob %s",
				attempt.JobID, h.results[attempt.JobID], attempt.JobStatus, attempt.Reason, attempt.Message, job.Name)
		}
	}

	retries, status := ptr.Deref(job.Spec.BackoffLimit, 0), &job.Status
	if h.restoredFrom[job.UID] != nil { // Its earlier attempts may have gone with its status.
		successes, failures = 0, max(failures, ptr.Deref(status.Failed, 0))
		if status.JobStatus == rayv1.JobStatusSucceeded && h.results[status.JobID] == ray.JobSucceeded {
			successes = 1
		}
	}
	right := successes == 0 && failures == retries+1
	if status.JobStatus == rayv1.JobStatusStopped {
		right = successes == 0 && failures <= retries && status.JobDeploymentStatus == rayv1.JobDeploymentStatusComplete
	} else if status.JobDeploymentStatus == rayv1.JobDeploymentStatusComplete {
		right = successes == 1 && failures <= retries && status.JobStatus == rayv1.JobStatusSucceeded
	}
	if !right || ptr.Deref(status.Succeeded, 0) != successes || ptr.Deref(status.Failed, 0) != failures {
		h.addViolation("RayJob %s, with %d retries, is %s after %d successes and %d failures, and counts %d and %d",
			job.Name, retries, resultOf(job), successes, failures, ptr.Deref(status.Succeeded, 0),
			ptr.Deref(status.Failed, 0))
	}
}
