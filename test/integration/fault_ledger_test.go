package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/ray"
)

// ledger keeps what really happened, to hold the operator's account against.
type ledger struct {
	mu         sync.Mutex
	violations []string
	// results are Ray's, by submission ID.
	results map[string]ray.JobStatus
	// harmed has each time that the test took a cluster's head away.
	harmed map[string][]time.Time
	// jobs has each RayJob as it was last seen, also once it is gone.
	jobs map[string]*rayv1.RayJob
}

func newLedger() *ledger {
	return &ledger{results: map[string]ray.JobStatus{}, harmed: map[string][]time.Time{}, jobs: map[string]*rayv1.RayJob{}}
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
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: see, UpdateFunc: func(_, object any) { see(object) }})
	env.Must(err)
}

// catchUp waits until the ledger's own watch works, as it must not miss a job that comes and goes.
func (l *ledger) catchUp(env *Env) {
	marker := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{GenerateName: "marker-"}, Spec: rayv1.RayJobSpec{
		Entrypoint: "true", ClusterSelector: map[string]string{rayv1.LabelCluster: "none"}, ManagedBy: new("kueue.x-k8s.io/multikueue"),
	}}
	env.Must(env.Client.Create(env.T.Context(), marker))
	env.Eventually("the ledger to see a new job", func() (err error) {
		l.locked(func() {
			if l.jobs[marker.Name] == nil {
				err = errors.New("it has not")
			}
		})
		return err
	})
	env.Delete(marker)
}

func (l *ledger) noteJob(job *rayv1.RayJob) {
	switch before := l.jobs[job.Name]; {
	case before == nil:
	case before.UID != job.UID:
		l.violated("RayJob %s was made twice", job.Name)
	case before.Status.JobDeploymentStatus.Finished() && resultOf(before) != resultOf(job):
		l.violated("the result of RayJob %s changed from %s to %s", job.Name, resultOf(before), resultOf(job))
	}
	l.jobs[job.Name] = job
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
		job := l.jobs[run.ID[:strings.LastIndex(run.ID, "-")]]
		if job.Status.JobID != run.ID && !slices.ContainsFunc(job.Status.Attempts, func(a rayv1.JobAttempt) bool { return a.JobID == run.ID }) {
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
	right := successes == 0 && failures == retries+1
	if status.JobDeploymentStatus == rayv1.JobDeploymentStatusComplete {
		right = successes == 1 && failures <= retries && status.JobStatus == rayv1.JobStatusSucceeded
	}
	if !right || *status.Succeeded != successes || *status.Failed != failures {
		l.violated("RayJob %s, with %d retries, is %s after %d successes and %d failures, and counts %d and %d",
			job.Name, retries, resultOf(job), successes, failures, *status.Succeeded, *status.Failed)
	}
}
