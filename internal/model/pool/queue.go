package pool

import (
	"cmp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// UsedBy names the pool of an unfinished job, if it has one.
func UsedBy(job *rayv1.RayJob) string {
	if job.Status.JobDeploymentStatus.Finished() {
		return ""
	}
	return job.Spec.Pool()
}

// Waiting reports whether a job is in its pool's queue.
func Waiting(job *rayv1.RayJob) bool {
	status := &job.Status
	if status.JobDeploymentStatus != rayv1.JobDeploymentStatusInitializing || status.RayClusterName != "" {
		return false
	}
	ready := meta.FindStatusCondition(status.Conditions, rayv1.ConditionReady)
	invalid := ready != nil &&
		(ready.Reason == rayv1.ReasonInvalidJobSpec || ready.Reason == rayv1.ReasonInvalidJobMetadata)
	return job.Spec.Pool() != "" && rayspec.WantsToRun(job) && !invalid
}

// Arriving reports whether a job is about to join its pool's queue, as the operator has yet to look at it.
func Arriving(job *rayv1.RayJob) bool {
	unseen := job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusNew && len(job.Status.Conditions) == 0
	return unseen && job.Spec.Pool() != "" && rayspec.WantsToRun(job)
}

// Order compares two jobs by which of them a pool serves first.
func Order(a, b *rayv1.RayJob) int {
	return cmp.Or(cmp.Compare(priority(b), priority(a)), rayspec.ByAge(a, b))
}

func priority(job *rayv1.RayJob) int {
	text, set := job.Annotations[rayv1.AnnotationPriority]
	if !set {
		return 0
	}
	value, _ := strconv.Atoi(text) // Validation refuses any other text.
	return value
}

// Queue returns those of one pool's jobs that wait for it, with the next to be served first.
func Queue(jobs []*rayv1.RayJob) []*rayv1.RayJob {
	queue := slices.DeleteFunc(slices.Clone(jobs), func(job *rayv1.RayJob) bool { return !Waiting(job) })
	slices.SortFunc(queue, Order)
	return queue
}

// Place returns a job's place, from 1, in the queue of a pool with these jobs. It need not have joined yet.
func Place(job *rayv1.RayJob, jobs []*rayv1.RayJob) int {
	place := 1
	for _, other := range jobs {
		if other.UID != job.UID && Order(other, job) < 0 && (Waiting(other) || Arriving(other)) {
			place++
		}
	}
	return place
}
