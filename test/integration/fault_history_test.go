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
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// ledger keeps what really happened, to hold the operator's account against.
type ledger struct {
	mu         sync.Mutex
	violations []string
	// results are Ray's, by submission ID.
	results map[string]ray.JobStatus
	// harmed has each time that the test took a cluster's head away.
	harmed map[string][]time.Time
	// jobs has each RayJob as it was last seen, also once it is gone. A restore makes it a new one.
	jobs map[types.UID]*rayv1.RayJob
	// backedUp has the RayJobs of the last backup that have not come back yet, by name.
	backedUp map[string]*rayv1.RayJob
	// restoredFrom has the RayJob that each restored one was.
	restoredFrom map[types.UID]*rayv1.RayJob
}

func newLedger() *ledger {
	return &ledger{
		results: map[string]ray.JobStatus{}, harmed: map[string][]time.Time{},
		jobs: map[types.UID]*rayv1.RayJob{}, backedUp: map[string]*rayv1.RayJob{},
		restoredFrom: map[types.UID]*rayv1.RayJob{},
	}
}

func (l *ledger) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

func (l *ledger) noteResult(id string, result ray.JobStatus) {
	l.locked(func() { l.results[id] = result })
}

func (l *ledger) noteHarm(cluster string) {
	l.locked(func() { l.harmed[cluster] = append(l.harmed[cluster], time.Now()) })
}

// violated needs the lock.
func (l *ledger) violated(format string, args ...any) {
	l.violations = append(l.violations, fmt.Sprintf(format, args...))
}

func (l *ledger) followJobs(env *Env, informers cache.Informers) {
	informer, err := informers.GetInformer(env.T.Context(), &rayv1.RayJob{})
	env.Must(err)
	see := func(object any) {
		if job, ok := object.(*rayv1.RayJob); ok {
			l.locked(func() { l.noteJob(job) })
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: see, UpdateFunc: func(_, object any) { see(object) },
	})
	env.Must(err)
}

// catchUp waits until the ledger's own watch works, as it must not miss a job that comes and goes.
func (l *ledger) catchUp(env *Env) {
	marker := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{GenerateName: "marker-"}, Spec: rayv1.RayJobSpec{
		Entrypoint: "true", ClusterSelector: map[string]string{rayv1.LabelCluster: "none"},
		ManagedBy: new("kueue.x-k8s.io/multikueue"),
	}}
	env.Must(env.Client.Create(env.T.Context(), marker))
	env.Eventually("the ledger to see a new job", func() (err error) {
		l.locked(func() {
			if l.jobs[marker.UID] == nil {
				err = errors.New("it has not")
			}
		})
		return err
	})
	env.Delete(marker)
}

func (l *ledger) noteJob(job *rayv1.RayJob) {
	switch before, saved := l.jobs[job.UID], l.restoredFrom[job.UID]; {
	case before == nil:
		l.noteNewJob(job)
	case saved != nil && !l.finishedAtBackup(job) && equality.Semantic.DeepEqual(job.Status, saved.Status):
		return // The restore has written this, perhaps over a later one.
	case before.Status.JobDeploymentStatus.Finished() && resultOf(before) != resultOf(job):
		l.violated("the result of RayJob %s changed from %s to %s", job.Name, resultOf(before), resultOf(job))
	}
	if l.finishedAtBackup(job) && job.Status.JobDeploymentStatus != "" &&
		resultOf(job) != resultOf(l.restoredFrom[job.UID]) {
		l.violated("RayJob %s was %s at the backup, and is %s after the restore", job.Name,
			resultOf(l.restoredFrom[job.UID]), resultOf(job))
	}
	l.jobs[job.UID] = job
}

func (l *ledger) noteNewJob(job *rayv1.RayJob) {
	if saved := l.backedUp[job.Name]; saved != nil {
		l.restoredFrom[job.UID] = saved
		delete(l.backedUp, job.Name)
		return
	}
	for _, other := range l.jobs {
		if other.Name == job.Name {
			l.violated("RayJob %s was made twice", job.Name)
		}
	}
}

func (l *ledger) noteBackup(uid types.UID) {
	l.locked(func() {
		if job := l.jobs[uid]; job != nil {
			l.backedUp[job.Name] = job
		}
	})
}

func (l *ledger) finishedAtBackup(job *rayv1.RayJob) bool {
	saved := l.restoredFrom[job.UID]
	return saved != nil && saved.Status.JobDeploymentStatus.Finished()
}

// ticks counts the jobs that RayCronJobs have made.
func (l *ledger) ticks() (ticks int) {
	l.locked(func() {
		for _, job := range l.jobs {
			if job.Labels[rayv1.LabelCronJobName] != "" && l.restoredFrom[job.UID] == nil {
				ticks++
			}
		}
	})
	return ticks
}

func resultOf(job *rayv1.RayJob) string {
	return fmt.Sprintf("%s/%s/%s", job.Status.JobDeploymentStatus, job.Status.JobStatus, job.Status.Reason)
}

// auditJobs compares every RayJob with the submissions that Ray has accepted.
func (l *ledger) auditJobs(runs []ray.Submission) {
	l.mu.Lock()
	defer l.mu.Unlock()
	seen := map[string]bool{}
	for _, run := range runs {
		if seen[run.ID] {
			l.violated("the job %s ran twice", run.ID)
		}
		seen[run.ID] = true
		job := l.jobs[types.UID(run.Metadata[ray.MetadataOwner])]
		switch {
		case strings.HasPrefix(run.ID, "by-hand-"):
		case job == nil:
			l.violated("the job %s ran, but bears no RayJob's UID", run.ID)
		case l.finishedAtBackup(job):
			l.violated("RayJob %s ran again after the restore", job.Name)
		case job.Status.JobID != run.ID &&
			!slices.ContainsFunc(job.Status.Attempts, func(a rayv1.JobAttempt) bool { return a.JobID == run.ID }):
			l.violated("the job %s ran, but is no attempt of RayJob %s", run.ID, job.Name)
		}
	}
	for _, job := range l.jobs {
		if job.Status.JobDeploymentStatus.Finished() {
			l.auditResult(job)
		}
	}
}

func (l *ledger) auditResult(job *rayv1.RayJob) {
	var successes, failures int32
	for _, attempt := range job.Status.Attempts {
		var right bool
		switch truth := l.results[attempt.JobID]; {
		case attempt.Reason == string(rayv1.JobDeploymentStatusSuspended):
			continue
		case attempt.JobStatus == rayv1.JobStatusSucceeded:
			successes++
			right = truth == ray.JobSucceeded
		default:
			failures++
			// A result that went with its head cannot be known. The operator may hear late of a loss.
			lost := slices.ContainsFunc(l.harmed[attempt.RayClusterName], func(harm time.Time) bool {
				return harm.After(attempt.StartTime.Add(-time.Minute)) && harm.Before(attempt.EndTime.Add(time.Second))
			})
			right = truth == ray.JobFailed && attempt.JobStatus == rayv1.JobStatusFailed || lost
		}
		if !right {
			l.violated("the job %s ended as %q in Ray, but as %s/%s (%s) in its RayJob",
				attempt.JobID, l.results[attempt.JobID], attempt.JobStatus, attempt.Reason, attempt.Message)
		}
	}

	retries, status := ptr.Deref(job.Spec.BackoffLimit, 0), &job.Status
	if l.restoredFrom[job.UID] != nil { // Its earlier attempts may have gone with its status.
		successes, failures = 0, max(failures, ptr.Deref(status.Failed, 0))
		if status.JobStatus == rayv1.JobStatusSucceeded && l.results[status.JobID] == ray.JobSucceeded {
			successes = 1
		}
	}
	right := successes == 0 && failures == retries+1
	if status.JobDeploymentStatus == rayv1.JobDeploymentStatusComplete {
		right = successes == 1 && failures <= retries && status.JobStatus == rayv1.JobStatusSucceeded
	}
	if !right || ptr.Deref(status.Succeeded, 0) != successes || ptr.Deref(status.Failed, 0) != failures {
		l.violated("RayJob %s, with %d retries, is %s after %d successes and %d failures, and counts %d and %d",
			job.Name, retries, resultOf(job), successes, failures, ptr.Deref(status.Succeeded, 0),
			ptr.Deref(status.Failed, 0))
	}
}
