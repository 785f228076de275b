package job

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
	"github.com/remora-ray/remora/internal/manifest"
)

// labelVeleroRestore names the restore in which Velero created an object.
const labelVeleroRestore = "velero.io/restore-name"

// A checkpoint is what a job needs of its status after a restore, which keeps annotations but drops
// the status. It is the JSON in rayv1.AnnotationCheckpoint.
type checkpoint struct {
	// Name and UID are the RayJob's. Under another name it is a copy, and with another UID it was
	// restored. The namespace is left out, as a restore may change it.
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
	// Restored stays set, as the status and the children may be restored long after the job.
	Restored bool    `json:"restored,omitempty"`
	Cluster  string  `json:"cluster,omitempty"`
	JobID    string  `json:"jobId,omitempty"`
	Failed   int32   `json:"failed,omitempty"`
	Result   *result `json:"result,omitempty"`
}

// A result is how a job ended.
type result struct {
	State     rayv1.JobDeploymentStatus `json:"state"`
	JobStatus rayv1.JobStatus           `json:"jobStatus,omitempty"`
	Reason    string                    `json:"reason,omitempty"`
	Start     *metav1.Time              `json:"start,omitempty"`
	End       *metav1.Time              `json:"end,omitempty"`
	// Spec is the hash of the spec that ran, and Restore the job's labelVeleroRestore at the time.
	Spec    string `json:"spec"`
	Restore string `json:"restore,omitempty"`
}

// readCheckpoint returns the job's checkpoint, and whether the job was restored. The checkpoint is
// zero if there is none, or if it was copied from another job.
func readCheckpoint(job *rayv1.RayJob) (saved checkpoint, restored bool) {
	if json.Unmarshal([]byte(job.Annotations[rayv1.AnnotationCheckpoint]), &saved) != nil {
		// KubeRay and earlier releases leave only their finalizer, which a new job does not have.
		return checkpoint{}, job.Status.JobDeploymentStatus == "" && slices.Contains(job.Finalizers, rayv1.FinalizerRayJob)
	}
	switch {
	case saved.Name != job.Name, saved.Result != nil && !saved.Result.State.Finished():
		return checkpoint{}, false
	case saved.UID == job.UID:
		return saved, saved.Restored
	case saved.Result != nil && saved.Result.editedIn(job):
		return checkpoint{}, false
	}
	return saved, true
}

// editedIn reports whether a user has changed the job's YAML and created it again, to have it run.
// Velero can edit a spec too, but then its label tells, and a queue does so only after the creation.
func (r *result) editedIn(job *rayv1.RayJob) bool {
	return job.Generation <= 1 && r.Restore == job.Labels[labelVeleroRestore] && r.Spec != manifest.JobHash(job.Spec)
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
			Spec: manifest.JobHash(p.job.Spec), Restore: p.job.Labels[labelVeleroRestore],
		}
	}
	if text, err := json.Marshal(next); err == nil && string(text) != p.job.Annotations[rayv1.AnnotationCheckpoint] {
		p.plan.Checkpoint = string(text)
	}
}

func (p *planner) deletesItself() bool {
	return slices.ContainsFunc(p.plan.Writes, func(write change.Write) bool { return write.Object == p.job })
}
