// Package restore recognises the objects that a backup tool has created again, and their orphaned children.
package restore

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

// A child has no owner after a restore, but also after a user has orphaned it in order to keep it.
// So it is adopted only if one of the functions below shows a restore.

// LabelVeleroRestore names the restore in which Velero created an object.
const LabelVeleroRestore = "velero.io/restore-name"

// JobIdentity is the part of rayv1.AnnotationCheckpoint that shows a restore.
type JobIdentity struct {
	// Name and UID are the RayJob's. Under another name it is a copy, and with another UID it was
	// restored. The namespace is left out, as a restore may change it.
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
	// Restored stays set, as the status and the children may be restored long after the job.
	Restored bool `json:"restored,omitempty"`
}

// JobRestored reports whether a job was created from an earlier one of its name.
func JobRestored(job *rayv1.RayJob) bool {
	var saved JobIdentity
	if json.Unmarshal([]byte(job.Annotations[rayv1.AnnotationCheckpoint]), &saved) != nil {
		// KubeRay and earlier releases leave only their finalizer, which a new job does not have.
		return job.Status.JobDeploymentStatus == "" && slices.Contains(job.Finalizers, rayv1.FinalizerRayJob)
	}
	return saved.Name == job.Name && (saved.UID != job.UID || saved.Restored)
}

// StatusRestored reports whether a job's status is older than the job.
func StatusRestored(job *rayv1.RayJob) bool {
	const clockSkew = 5 * time.Second // The operator's clock gave the start, and the API server's the creation.
	start := job.Status.StartTime
	return start != nil && start.Add(clockSkew).Before(job.CreationTimestamp.Time)
}

// RestoredAfter reports whether Velero created a child once its owner was there, which a GitOps tool
// may have created anew.
func RestoredAfter(owner, child metav1.Object) bool {
	older := child.GetCreationTimestamp().Time.Before(owner.GetCreationTimestamp().Time)
	return child.GetLabels()[LabelVeleroRestore] != "" && !older
}

// LeftByRestore reports whether a restore is why a child of the job has no owner.
func LeftByRestore(job *rayv1.RayJob, jobRestored bool, child change.Object) bool {
	return OrphanOf(job, child) && (jobRestored || StatusRestored(job) || RestoredAfter(job, child))
}

// HasOrphanedPods reports whether a cluster has yet to adopt some of the pods with its label.
// Those would outlive it, so its owner does not delete it before AdoptionDeadline.
func HasOrphanedPods(cluster *rayv1.RayCluster, labelled []*corev1.Pod) bool {
	return slices.ContainsFunc(labelled, func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp == nil && IsOrphanedPod(pod, cluster)
	})
}

// Unreconciled reports whether the operator has yet to look at a cluster. A status that is older than its
// cluster came from the backup.
func Unreconciled(cluster *rayv1.RayCluster) bool {
	return len(cluster.Status.Conditions) == 0 || cluster.Status.LastUpdateTime.Before(&cluster.CreationTimestamp)
}

// AdoptionDeadline is when a restored owner has had the time to adopt its children.
func AdoptionDeadline(owner metav1.Object) time.Time {
	return owner.GetCreationTimestamp().Add(time.Minute)
}
