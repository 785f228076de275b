package raycronjob

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/restore"
)

// adoptOrphans takes back the jobs that a restore has left without an owner, and drops those that
// merely have the label, such as a user's copy under another name, or a job that a user has detached.
func (p *planner) adoptOrphans() {
	ours := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Labels:          map[string]string{rayv1.LabelCronJobName: p.cronJob.Name},
		OwnerReferences: manifest.ControlledBy(rayv1.KindRayCronJob, p.cronJob),
	}}
	var kept []*rayv1.RayJob
	for _, job := range p.jobs {
		switch {
		case metav1.IsControlledBy(job, p.cronJob):
			kept = append(kept, job)
		case change.Orphaned(job, ours) && job.Name == jobName(p.cronJob, tickOf(job)) && job.DeletionTimestamp == nil && p.restored(job):
			p.Upkeep = append(p.Upkeep, change.Adopt(job, ours))
			kept = append(kept, job)
		}
	}
	p.jobs = kept
}

func (p *planner) restored(job *rayv1.RayJob) bool {
	return restore.JobRestored(job) || restore.StatusRestored(job) || restore.RestoredAfter(p.cronJob, job)
}

// beingRestored reports whether a job only seems unfinished, as it has not got its status back yet.
func (p *planner) beingRestored(job *rayv1.RayJob) bool {
	return !metav1.IsControlledBy(job, p.cronJob) ||
		job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusNew && slices.Contains(job.Finalizers, rayv1.FinalizerRayJob)
}

// recallLastTick gives a restored RayCronJob its lastScheduleTime back, if it has the job of the last
// tick before its creation.
func (p *planner) recallLastTick(ticks timetable) {
	if p.Status.LastScheduleTime != nil || len(p.jobs) == 0 {
		return
	}
	tick := tickOf(p.jobs[len(p.jobs)-1])
	if !tick.IsZero() && !tick.After(p.now) && ticks.next(tick).After(p.cronJob.CreationTimestamp.Time) {
		p.Status.LastScheduleTime = new(metav1.NewTime(tick))
	}
}
