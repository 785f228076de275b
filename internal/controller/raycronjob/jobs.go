package raycronjob

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
)

const maxActiveNames = 100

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

// takeStock brings the status in line with the jobs that exist.
func (p *planner) takeStock() {
	status := &p.Status
	status.Active = nil
	for _, job := range p.active() {
		status.Active = append(status.Active, job.Name)
	}
	status.Active = newest(status.Active)

	for _, job := range p.jobs {
		// The operator may have died between creating a job and saying so.
		if tick := tickOf(job); !tick.After(p.now) && p.unrecorded(tick, status) {
			status.LastScheduleTime = new(metav1.NewTime(tick))
		}
		if end := job.Status.EndTime; end != nil && job.Status.Result() == rayv1.ResultSucceeded &&
			later(end.Time, status.LastSuccessfulTime) {
			status.LastSuccessfulTime = end.DeepCopy()
		}
	}
}

// unrecorded reports whether a job's tick is still to be written into a status. One from before the
// RayCronJob was created is that of a restored job. Later ticks may have run, and their jobs be gone
// or not yet restored, so counting from it could repeat them.
func (p *planner) unrecorded(tick time.Time, status *rayv1.RayCronJobStatus) bool {
	return later(tick, cmp.Or(status.LastScheduleTime, &p.cronJob.CreationTimestamp))
}

func later(t time.Time, than *metav1.Time) bool {
	return !t.IsZero() && (than == nil || t.After(than.Time))
}

func newest(names []string) []string { return names[max(0, len(names)-maxActiveNames):] }

func completed(job *rayv1.RayJob) bool {
	return job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusComplete
}

func failed(job *rayv1.RayJob) bool {
	state := job.Status.JobDeploymentStatus
	return state == rayv1.JobDeploymentStatusFailed || state == rayv1.JobDeploymentStatusValidationFailed
}

func (p *planner) active() []*rayv1.RayJob {
	return p.where(func(job *rayv1.RayJob) bool { return !completed(job) && !failed(job) })
}

func (p *planner) where(holds func(*rayv1.RayJob) bool) []*rayv1.RayJob {
	return slices.DeleteFunc(slices.Clone(p.jobs), func(job *rayv1.RayJob) bool { return !holds(job) })
}

// trimHistory deletes the oldest finished jobs beyond the limits. One whose tick is not yet in the
// stored status stays, as it is then the only proof that the tick has run.
func (p *planner) trimHistory() {
	trim := func(limit *int32, kind func(*rayv1.RayJob) bool) {
		if limit == nil {
			return
		}
		jobs := p.where(func(job *rayv1.RayJob) bool { return kind(job) && job.DeletionTimestamp == nil })
		surplus := slices.DeleteFunc(jobs[:max(0, len(jobs)-int(*limit))], func(job *rayv1.RayJob) bool {
			return p.unrecorded(tickOf(job), &p.cronJob.Status) || !metav1.IsControlledBy(job, p.cronJob)
		})
		p.Upkeep = append(p.Upkeep, deletions(surplus)...)
	}
	trim(p.cronJob.Spec.SuccessfulJobsHistoryLimit, completed)
	trim(p.cronJob.Spec.FailedJobsHistoryLimit, failed)
}

// deletions names the version that was judged: a job may finish, or be repaired, at the last moment.
func deletions(jobs []*rayv1.RayJob) (writes []change.Write) {
	for _, job := range jobs {
		if job.DeletionTimestamp == nil {
			writes = append(writes, change.DeleteUnchanged(job))
		}
	}
	return writes
}
