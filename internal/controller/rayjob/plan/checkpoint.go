package plan

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/restore"
)

// A checkpoint is what a job needs of its status after a restore, which keeps annotations but drops
// the status. It is the JSON in rayv1.AnnotationCheckpoint.
type checkpoint struct {
	restore.JobIdentity

	Cluster string  `json:"cluster,omitempty"`
	JobID   string  `json:"jobId,omitempty"`
	Failed  int32   `json:"failed,omitempty"`
	Result  *result `json:"result,omitempty"`
}

// A result is how a job ended.
type result struct {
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
	switch {
	case saved.Name != job.Name, saved.Result != nil && !saved.Result.State.Finished():
		return checkpoint{}, false
	case saved.UID != job.UID && saved.Result != nil && saved.Result.editedIn(job):
		return checkpoint{}, false
	}
	return saved, restore.JobRestored(job)
}

// editedIn reports whether a user has changed the job's YAML and created it again, to have it run.
// Velero can edit a spec too, but then its label tells.
func (r *result) editedIn(job *rayv1.RayJob) bool {
	return r.Restore == job.Labels[restore.LabelVeleroRestore] && r.Spec != rayspec.JobHash(job)
}

// planCheckpoint brings the checkpoint in line with the plan's status. It changes once for each
// attempt, and once at the end.
func (p *planner) planCheckpoint() {
	status := p.status
	finished := status.JobDeploymentStatus.Finished()
	if !p.plan.Finalizer && !finished || p.deletesItself() {
		return
	}
	next := p.saved
	next.Name, next.UID, next.Restored, next.Result = p.job.Name, p.job.UID, p.restored, nil
	if status.RayClusterName != "" && (finished || status.RayClusterName != next.Cluster || p.saved.UID != p.job.UID) {
		next.Cluster, next.JobID, next.Failed = status.RayClusterName, status.JobID, ptr.Deref(status.Failed, 0)
	}
	if finished {
		next.Result = &result{
			State: status.JobDeploymentStatus, JobStatus: status.JobStatus, Reason: status.Reason,
			Start: status.StartTime, End: status.EndTime,
			Spec: rayspec.JobHash(p.job), Restore: p.job.Labels[restore.LabelVeleroRestore],
		}
	}
	if text, err := json.Marshal(next); err == nil && string(text) != p.job.Annotations[rayv1.AnnotationCheckpoint] {
		p.plan.Checkpoint = string(text)
	}
}

func (p *planner) deletesItself() bool {
	return slices.ContainsFunc(p.plan.Writes, func(write change.Write) bool { return write.Object == p.job })
}

// Identity returns which job wrote a job's checkpoint, or zero if none did, and whether the job was restored.
func Identity(job *rayv1.RayJob) (saved restore.JobIdentity, restored bool) {
	checkpoint, restored := readCheckpoint(job)
	return checkpoint.JobIdentity, restored
}
