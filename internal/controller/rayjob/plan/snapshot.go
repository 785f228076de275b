package plan

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/gang"
	"github.com/remora-ray/remora/internal/model/limits"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/validate"
)

// Settings are the operator's choices for all RayJobs.
type Settings struct {
	Manifest manifest.Options
	Limits   validate.Limits
	// EntrypointShell applies to jobs without rayv1.AnnotationEntrypointShell. If it is empty, the
	// job's text decides.
	EntrypointShell string
	// SidecarRestart restarts a failed sidecar submitter in place.
	SidecarRestart bool
	// DeleteAfterFinish makes shutdownAfterJobFinishes delete the RayJob, and not just its cluster.
	DeleteAfterFinish bool
	// SubmitterGrace is the longest that a job's end waits for its submitter's.
	SubmitterGrace time.Duration
	// StatusTimeout is how long Ray may stay silent before a job fails.
	StatusTimeout time.Duration
	// Scheduler is the batch scheduler, or nil.
	Scheduler gang.Scheduler
}

// Snapshot is what a pass has seen beside the RayJob. The planner changes none of it.
type Snapshot struct {
	// Cluster is the one that the status names, or nil if the API server has none.
	Cluster *rayv1.RayCluster
	// Unreadable says why Cluster could not be decoded. Only its metadata is then filled in.
	Unreadable string
	// Clusters are all that bear the job's labels, whoever owns them.
	Clusters []*rayv1.RayCluster
	// Adopting names those of them that have yet to take back some of their pods.
	Adopting []types.UID
	// Pods are Cluster's, also once it is gone.
	Pods []*corev1.Pod
	// Submitter and Service are the holders of the job's names, whoever owns them.
	Submitter *batchv1.Job
	Service   *corev1.Service
	// SubmitterPods are those of any submitter Job of this name.
	SubmitterPods []*corev1.Pod
	// PodRefusal is why the API server last refused a pod of the submitter Job, while that has none.
	PodRefusal  string
	LimitRanges limits.Ranges
	Ray         rayquery.JobAnswer
	// Rivals are the other RayJobs that claim this job's spec.jobId on its selected cluster, until Ray shows the job.
	Rivals []*rayv1.RayJob
	// GangObjects hold the names that the batch scheduler's objects for this job have.
	GangObjects []*unstructured.Unstructured
	// Replaced means that the job's checkpoint is that of a job which a user has replaced, to run it again.
	Replaced bool
	// PollRequest is the last plan's.
	PollRequest PollRequest
	// ClusterSuffix and IDSuffix are random, for the names of a new attempt.
	ClusterSuffix, IDSuffix string
}

// A PollRequest asks for a poll of Ray that starts after something has happened. It lives in memory:
// an operator that has lost it polls again.
type PollRequest struct {
	about string
	Since time.Time
}

// Plan is what one reconcile is to do, in this order. Its writes rest on the status as stored, and
// its status rests on none of its writes, so the operator may die between any two of them.
type Plan struct {
	// Query is what the watcher is to poll in Ray and send to it, or nil for nothing.
	Query *rayquery.JobWant
	// PollRequest goes into the next Snapshot.
	PollRequest PollRequest
	// Checkpoint is the new value of rayv1.AnnotationCheckpoint, or empty to leave it.
	Checkpoint string
	// Finalizer is whether the RayJob is to have the operator's finalizer.
	Finalizer bool
	// Confirm asks to check that the cached RayJob is current, before writes that cannot be undone.
	Confirm bool
	// Writes are made in order. The first that fails stops the rest.
	Writes []change.Write
	// WakeAt is when to reconcile again although nothing has changed, or zero for never.
	WakeAt time.Time

	status   rayv1.RayJobStatus
	events   []change.Event
	fallback bool
	stored   *rayv1.RayJobStatus
	replan   func(*change.Failure) Plan
}

// AllWrites returns every write that the plan asks for, in order.
func (p Plan) AllWrites() []change.Write { return p.Writes }

// Fallback returns the writes to make in place of those that a failure has stopped, if any.
func (p Plan) Fallback(failures []change.Failure) []change.Write {
	if p = p.after(failures); p.fallback {
		return p.Writes
	}
	return nil
}

// Report returns the status that follows from the plan, given those of its Writes that failed.
func (p Plan) Report(failures []change.Failure) change.Report[rayv1.RayJobStatus] {
	p = p.after(failures)
	report := change.Report[rayv1.RayJobStatus]{WakeAt: p.WakeAt}
	if !equality.Semantic.DeepEqual(*p.stored, p.status) {
		report.Status, report.Events = &p.status, p.events
	}
	return report
}

func (p Plan) after(failures []change.Failure) Plan {
	if len(failures) == 0 {
		return p
	}
	return p.replan(&failures[0])
}
