package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/manifest"
)

// jobFor builds the RayJob of a tick. Its name is the tick's, so a tick cannot get two.
func jobFor(cronJob *rayv1.RayCronJob, tick time.Time) *rayv1.RayJob {
	job := &rayv1.RayJob{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cronJob.Namespace, Name: jobName(cronJob, tick),
			OwnerReferences: manifest.ControlledBy(rayv1.KindRayCronJob, cronJob),
		},
		Spec: *cronJob.Spec.JobTemplate.DeepCopy(),
	}
	if given := cronJob.Spec.JobMetadata; given != nil {
		job.Labels, job.Annotations = maps.Clone(given.Labels), maps.Clone(given.Annotations)
	}
	if !history.Recorded(cronJob.Annotations) {
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, history.AnnotationRecord, "false")
	}
	metav1.SetMetaDataLabel(&job.ObjectMeta, rayv1.LabelCronJobName, cronJob.Name)
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, rayv1.AnnotationScheduledTime, tick.UTC().Format(time.RFC3339))
	if template := job.Spec.SubmitterPodTemplate; template != nil && template.Spec.Containers == nil {
		template.Spec.Containers = []corev1.Container{} // The schema refuses null.
	}
	return job
}

func jobName(cronJob *rayv1.RayCronJob, tick time.Time) string {
	return fmt.Sprintf("%s-%d", cronJob.Name, tick.Unix()/60)
}

// tickOf returns the tick that a job was made for, or the zero time.
func tickOf(job *rayv1.RayJob) time.Time {
	tick, _ := time.Parse(time.RFC3339, job.Annotations[rayv1.AnnotationScheduledTime])
	return tick
}

func completed(job *rayv1.RayJob) bool {
	return job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusComplete
}

func failed(job *rayv1.RayJob) bool {
	state := job.Status.JobDeploymentStatus
	return state == rayv1.JobDeploymentStatusFailed || state == rayv1.JobDeploymentStatusValidationFailed
}

func active(job *rayv1.RayJob) bool { return !completed(job) && !failed(job) }

func (in *inputs) jobsThat(match func(*rayv1.RayJob) bool) []*rayv1.RayJob {
	return slices.DeleteFunc(slices.Clone(in.jobs), func(job *rayv1.RayJob) bool { return !match(job) })
}

// planHistoryLimits deletes the oldest finished jobs beyond the limits.
func (in *inputs) planHistoryLimits() []change.Write {
	spec := &in.cronJob.Spec
	return slices.Concat(
		deletions(in.beyond(spec.SuccessfulJobsHistoryLimit, completed), "it is past spec.successfulJobsHistoryLimit"),
		deletions(in.beyond(spec.FailedJobsHistoryLimit, failed), "it is past spec.failedJobsHistoryLimit"),
	)
}

// beyond returns the matching jobs that a limit has no room for. One whose tick is not yet in the
// stored status stays, as it is then the only proof that the tick has run.
func (in *inputs) beyond(limit *int32, match func(*rayv1.RayJob) bool) []*rayv1.RayJob {
	if limit == nil {
		return nil
	}
	jobs := in.jobsThat(func(job *rayv1.RayJob) bool { return match(job) && job.DeletionTimestamp == nil })
	return slices.DeleteFunc(jobs[:max(0, len(jobs)-int(*limit))], func(job *rayv1.RayJob) bool {
		return in.unrecorded(tickOf(job)) || !metav1.IsControlledBy(job, in.cronJob)
	})
}

// deletions deletes only the version that was read: a job may finish, or be repaired, at the last moment.
func deletions(jobs []*rayv1.RayJob, why string) (writes []change.Write) {
	for _, job := range jobs {
		if job.DeletionTimestamp == nil {
			writes = append(writes, change.DeleteUnchanged(job).Because(why))
		}
	}
	return writes
}
