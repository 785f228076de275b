package rayspec

import (
	"cmp"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// StopRequested reports whether a user has asked to stop a job.
func StopRequested(job *rayv1.RayJob) bool { return IsTrue(job.Annotations[rayv1.AnnotationStop]) }

// WantsToRun reports whether a job is ours to start, and is neither suspended, stopped nor deleted.
func WantsToRun(job *rayv1.RayJob) bool {
	return job.DeletionTimestamp == nil && !job.Spec.SuspendApplies() && !StopRequested(job) &&
		!rayv1.ManagedElsewhere(job.Spec.ManagedBy)
}

// ByAge sorts jobs with the oldest first. Kubernetes keeps whole seconds, so within one the name decides,
// and job-9 comes before job-10.
func ByAge(a, b *rayv1.RayJob) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
}
