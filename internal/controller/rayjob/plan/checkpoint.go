package plan

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/restore"
)

// A checkpoint is what a job needs of its status after a restore, which keeps annotations but drops
// the status. It is the JSON in rayv1.AnnotationCheckpoint.
type checkpoint struct {
	restore.JobIdentity

	Cluster string       `json:"cluster,omitempty"`
	JobID   string       `json:"jobId,omitempty"`
	Failed  int32        `json:"failed,omitempty"`
	Result  *savedResult `json:"result,omitempty"`
}

// A savedResult is how a job ended.
type savedResult struct {
	State     rayv1.JobDeploymentStatus `json:"state"`
	JobStatus rayv1.JobStatus           `json:"jobStatus,omitempty"`
	Reason    string                    `json:"reason,omitempty"`
	Start     *metav1.Time              `json:"start,omitempty"`
	End       *metav1.Time              `json:"end,omitempty"`
	// Spec is the hash of the spec that ran, and Restore the job's restore.LabelVeleroRestore at the time.
	Spec    string `json:"spec"`
	Restore string `json:"restore,omitempty"`
}

// readCheckpoint returns the job's checkpoint, and whether the job was restored. The checkpoint is
// zero if there is none, or if it was copied from another job.
func readCheckpoint(job *rayv1.RayJob) (saved checkpoint, restored bool) {
	if json.Unmarshal([]byte(job.Annotations[rayv1.AnnotationCheckpoint]), &saved) != nil {
		return checkpoint{}, restore.JobRestored(job)
	}
	result := saved.Result
	staleResult := result != nil && (!result.State.Finished() || saved.UID != job.UID && result.editedIn(job))
	if saved.Name != job.Name || staleResult {
		return checkpoint{}, false
	}
	return saved, restore.JobRestored(job)
}

// editedIn reports whether a user has changed the job's YAML and created it again, to have it run.
// Velero can edit a spec too, but then its label tells.
func (r *savedResult) editedIn(job *rayv1.RayJob) bool {
	return r.Restore == job.Labels[restore.LabelVeleroRestore] && r.Spec != rayspec.JobHash(job)
}

// Identity returns which job wrote a job's checkpoint, or zero if none did, and whether the job was restored.
func Identity(job *rayv1.RayJob) (saved restore.JobIdentity, restored bool) {
	checkpoint, restored := readCheckpoint(job)
	return checkpoint.JobIdentity, restored
}

// nextCheckpoint returns the checkpoint for a step's status, or nothing if the stored one is to stay.
// It changes once for each attempt, and once at the end.
func (in *inputs) nextCheckpoint(s step, finalizer bool) string {
	job, status := in.job, s.draft
	finished := status != nil && status.JobDeploymentStatus.Finished()
	deletesItself := slices.ContainsFunc(s.writes, writeOf(job))
	if status == nil || !finalizer && !finished || deletesItself {
		return ""
	}
	next := in.checkpoint
	if status.RayClusterName != "" && (finished || status.RayClusterName != next.Cluster || next.UID != job.UID) {
		next.Cluster, next.JobID, next.Failed = status.RayClusterName, status.JobID, ptr.Deref(status.Failed, 0)
	}
	next.Name, next.UID, next.Restored, next.Result = job.Name, job.UID, in.restored, nil
	if finished {
		next.Result = &savedResult{
			State:     status.JobDeploymentStatus,
			JobStatus: status.JobStatus,
			Reason:    status.Reason,
			Start:     status.StartTime,
			End:       status.EndTime,
			Spec:      rayspec.JobHash(job),
			Restore:   job.Labels[restore.LabelVeleroRestore],
		}
	}
	if text, err := json.Marshal(next); err == nil && string(text) != job.Annotations[rayv1.AnnotationCheckpoint] {
		return string(text)
	}
	return ""
}
