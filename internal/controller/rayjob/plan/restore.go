package plan

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/restore"
)

// restoreDelay is how long a restored object is left alone. Its status may follow in a second
// request, which any write of ours would make fail.
const restoreDelay = 5 * time.Second

func restoreEnd(object metav1.Object) time.Time {
	return object.GetCreationTimestamp().Add(restoreDelay)
}

// savedCheckpoint returns the job's checkpoint, and whether the job was restored from a backup.
func (in *inputs) savedCheckpoint() (saved checkpoint, restored bool) {
	if in.Replaced {
		return checkpoint{}, false
	}
	saved, restored = readCheckpoint(in.job)
	// A job without a checkpoint may have got its status back before the operator saw it.
	return saved, restored || saved.Name == "" && restore.StatusRestored(in.job) && in.clusterOrphaned()
}

// statusLost reports whether the status is missing, or describes an attempt that ended with the backup.
func (in *inputs) statusLost() bool {
	status := in.draft
	if status.RayClusterName == "" {
		// A job that waits for its sweep is New too, but has a cause.
		return status.JobDeploymentStatus == rayv1.JobDeploymentStatusNew && status.Cause == "" &&
			(in.restored || in.checkpoint.Name != "")
	}
	beganBefore := status.StartTime != nil && !status.StartTime.After(in.job.CreationTimestamp.Time)
	ended := status.JobDeploymentStatus.Finished() || status.EndTime != nil
	return in.restored && beganBefore && !ended && in.pinnedPod(status) == nil
}

// planStatusFromCheckpoint gives a finished job its result back. Any other starts its attempt again,
// and no failure is counted.
func (in *inputs) planStatusFromCheckpoint() step {
	// A job that was stopped before its first attempt is simply stopped again.
	if in.checkpoint.Result != nil && (in.checkpoint.Cluster != "" || !in.stopRequested()) {
		return in.planSavedResult()
	}
	if in.running() && in.draft.JobStatus.Terminal() {
		return in.planResult() // Ray's result was stored, with only the submitter left to wait for.
	}
	failed := max(in.checkpoint.Failed, ptr.Deref(in.draft.Failed, 0))
	s := in.withDraft(&rayv1.RayJobStatus{Failed: &failed, Attempts: in.draft.Attempts}).planNewAttempt()
	if s.draft.JobDeploymentStatus != rayv1.JobDeploymentStatusInitializing {
		return s
	}
	in.reuseNames(s.draft)
	if in.restored {
		s.blocker = raystatus.Waiting(rayv1.ReasonRestored, "starting again after a restore")
		s.events = append(s.events, change.Normal("Restore", rayv1.ReasonRestored,
			"The job had not finished when it was backed up, so it starts again"))
	}
	return s
}

func (in *inputs) planSavedResult() step {
	saved, result := in.checkpoint, in.checkpoint.Result
	status := &rayv1.RayJobStatus{
		JobDeploymentStatus: result.State,
		JobStatus:           result.JobStatus,
		Reason:              result.Reason,
		Message: "this result is from the annotation " + rayv1.AnnotationCheckpoint +
			", as the status was lost; a job that is created without it runs again",
		StartTime:      result.Start,
		EndTime:        result.End,
		RayClusterName: saved.Cluster,
		JobID:          saved.JobID,
		Failed:         new(saved.Failed),
	}
	if result.State == rayv1.JobDeploymentStatusComplete && result.JobStatus == rayv1.JobStatusSucceeded {
		status.Succeeded = new(int32(1))
	}
	return step{draft: status, events: []change.Event{change.Normal("Restore", rayv1.ReasonRestored,
		"The job is %s already, and does not run again", result.State)}}
}

// reuseNames gives a new attempt the cluster of the one that it resumes, so that it makes no
// difference whether the job or the cluster is restored first. A restored job gets a new ID, as a
// shared or fault-tolerant cluster may remember the old one.
func (in *inputs) reuseNames(status *rayv1.RayJobStatus) {
	saved, sameJob := in.checkpoint, in.checkpoint.UID == in.job.UID
	if sameJob && saved.JobID != "" && in.job.Spec.JobID == "" && status.JobID != "" {
		status.JobID = saved.JobID
	}
	cluster := cmp.Or(saved.Cluster, in.draft.RayClusterName)
	if clusters := in.jobClusters(); cluster == "" && len(clusters) > 0 {
		cluster = clusters[0].Name
	}
	hasOldID := !sameJob && specMode(&in.job.Spec).submitterInHead
	// A name from a pool is only tried: the job runs there if that cluster is still its own.
	fits := restore.GeneratedFor(in.job, cluster) || in.job.Spec.Pool() != ""
	if !in.source.shared && !hasOldID && fits && !in.nameTaken(cluster) {
		status.RayClusterName = cluster
	}
}

// nameTaken reports whether a cluster of this name is still another's, such as the deleted RayJob's.
func (in *inputs) nameTaken(name string) bool {
	named := func(cluster *rayv1.RayCluster) bool { return cluster.Name == name }
	return slices.ContainsFunc(in.Clusters, named) && !slices.ContainsFunc(in.jobClusters(), named)
}
