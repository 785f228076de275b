package plan

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/gang"
	"github.com/remora-ray/remora/internal/model/limits"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/raystatus"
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
	// Pools means that the CRD of RayClusterPools is installed.
	Pools bool
}

// Snapshot is what a reconcile has read beside the RayJob.
type Snapshot struct {
	// Cluster is the one that the status names, or nil if the API server has none.
	Cluster *rayv1.RayCluster
	// Unreadable says why Cluster could not be decoded. Only its metadata is then filled in.
	Unreadable string
	// Clusters are all that have the job's labels, whoever owns them.
	Clusters []*rayv1.RayCluster
	// ClustersWithOrphans names those of them that have yet to adopt some of their pods.
	ClustersWithOrphans []types.UID
	// Pods are Cluster's, also once it is gone.
	Pods []*corev1.Pod
	// EndedHead is the attempt's head pod as it ended, also once it is gone, if this operator saw that.
	EndedHead *corev1.Pod
	// SubmitterJob and Service are the objects with the job's names, whoever owns them.
	SubmitterJob *batchv1.Job
	Service      *corev1.Service
	// SubmitterPods are those of any submitter Job of this name.
	SubmitterPods []*corev1.Pod
	// PodRefusal is why the API server last refused a pod of the submitter Job, while that has none.
	PodRefusal  string
	LimitRanges limits.Ranges
	// Ray is the watcher's answer to the last plan's JobWant.
	Ray rayquery.JobAnswer
	// JobsWithSameID are the other RayJobs that claim this job's spec.jobId on its cluster, until Ray has the job.
	JobsWithSameID []*rayv1.RayJob
	// Pool is the one that the job names, and Place the job's in its queue, while the job has no cluster.
	Pool  *v1alpha1.RayClusterPool
	Place int
	// Sweep has the unfinished jobs of the job's sweep, while it has no place among them.
	Sweep []*rayv1.RayJob
	// GangObjects are the objects with the names that the batch scheduler uses for this job.
	GangObjects []*unstructured.Unstructured
	// Replaced means that the job's checkpoint is that of a job which a user has replaced, to run it again.
	Replaced bool
	// PollRequest is the last plan's.
	PollRequest PollRequest
	// ClusterSuffix and IDSuffix are random, for the names of a new attempt.
	ClusterSuffix, IDSuffix string
}

// inputs is all that the steps decide from. No step changes it.
type inputs struct {
	// Snapshot is as it was read, except that Ray and JobsWithSameID have only what concerns this attempt: see
	// hideForeignRayJob and takeCorrectedID. For pods, steps use trackedPods and trackedSubmitterPods.
	Snapshot
	job *rayv1.RayJob
	// stored is the status that the API server has. Only this may allow a submission.
	stored *rayv1.RayJobStatus
	// draft is the next status as planned so far, which may never be stored. It starts as stored, and
	// withDraft and withChanges give inputs with a later one. A question is about it unless it says otherwise.
	draft    *rayv1.RayJobStatus
	settings Settings
	now      time.Time

	mode   submissionMode
	source clusterSource
	// ownCluster and ownSubmitter are Cluster and SubmitterJob if the job controls them, and else nil.
	ownCluster   *rayv1.RayCluster
	ownSubmitter *batchv1.Job
	// ownChildren are those two, without the nil ones.
	ownChildren []change.Object
	// ownSubmitterPods are the pods of ownSubmitter.
	ownSubmitterPods []*corev1.Pod
	// trackedPods and trackedSubmitterPods are Pods and SubmitterPods without the abandoned ones.
	trackedPods, trackedSubmitterPods []*corev1.Pod
	// abandoned are the deleted or stopped pods that are no longer waited for.
	abandoned []*corev1.Pod
	// specBlocker is what is wrong with the spec. An attempt under way is still followed to its end.
	specBlocker *raystatus.Blocker
	// idTaken means that Ray has a foreign job under this attempt's ID.
	idTaken    bool
	checkpoint checkpoint
	// restored means that the job came from a backup.
	restored bool
	// cannotKeepPods means that a policy forbids the edits that keep a submitter's pod for its log.
	cannotKeepPods bool
}

// newInputs derives what all steps share. Each line may use what those before it have set.
func newInputs(job *rayv1.RayJob, snapshot Snapshot, settings Settings, now time.Time) *inputs {
	job = new(*job) // A write to the RayJob overwrites the caller's before Report is called.
	settings.Manifest.LimitRanges = snapshot.LimitRanges
	in := &inputs{Snapshot: snapshot, job: job, stored: &job.Status, draft: &job.Status, settings: settings, now: now}
	in.separateAbandonedPods()
	in.findOwnChildren()
	in.mode, in.source = in.attemptMode(), sourceOf(&job.Spec)
	in.hideForeignRayJob()
	in.checkpoint, in.restored = in.savedCheckpoint()
	in.specBlocker = in.validate()
	in.takeCorrectedID()
	if in.editMakesValid() { // Last, as it classifies the job.
		in.specBlocker = nil
	}
	return in
}

func (in *inputs) findOwnChildren() {
	if in.Cluster != nil && pool.BelongsTo(in.Cluster, in.job) {
		in.ownCluster, in.ownChildren = in.Cluster, append(in.ownChildren, in.Cluster)
	}
	if in.SubmitterJob != nil && metav1.IsControlledBy(in.SubmitterJob, in.job) {
		in.ownSubmitter, in.ownChildren = in.SubmitterJob, append(in.ownChildren, in.SubmitterJob)
		in.ownSubmitterPods = raypod.OwnedBy(in.trackedSubmitterPods, in.SubmitterJob.UID)
	}
}

// withDraft returns a copy of the inputs with another draft.
func (in *inputs) withDraft(status *rayv1.RayJobStatus) *inputs {
	next := *in
	next.draft = status
	return &next
}

// withChanges returns a copy of the inputs whose draft is a copy that the functions have changed.
func (in *inputs) withChanges(changes ...func(*rayv1.RayJobStatus)) *inputs {
	status := in.draft.DeepCopy()
	for _, apply := range changes {
		apply(status)
	}
	return in.withDraft(status)
}

// withClusterStatus returns a copy of the inputs whose draft has the cluster's present status.
func (in *inputs) withClusterStatus() *inputs {
	status := in.draft.DeepCopy()
	if in.Cluster != nil {
		status.RayClusterStatus = *in.Cluster.Status.DeepCopy()
	}
	return in.withDraft(status)
}

// expired reports whether a deadline has come. The zero time means no deadline.
func (in *inputs) expired(deadline time.Time) bool {
	return !deadline.IsZero() && !in.now.Before(deadline)
}

// next returns the first of the moments that is still to come, or zero.
func (in *inputs) next(moments ...time.Time) time.Time { return change.NextAfter(in.now, moments...) }

func latest(moments ...time.Time) time.Time { return slices.MaxFunc(moments, time.Time.Compare) }

// filter returns a new slice of the items that pass a test.
func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
