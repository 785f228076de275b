package plan

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/restore"
)

// ownership returns the label and the owner that all jobs of a RayCronJob have.
func ownership(cronJob *rayv1.RayCronJob) change.Object {
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Labels:          map[string]string{rayv1.LabelCronJobName: cronJob.Name},
		OwnerReferences: manifest.ControlledBy(rayv1.KindRayCronJob, cronJob),
	}}
}

// leftByRestore tells a job that lost its owner in a restore from one that merely has the label, such
// as a user's copy under another name, or a job that a user has detached.
func leftByRestore(cronJob *rayv1.RayCronJob, job *rayv1.RayJob) bool {
	restored := restore.JobRestored(job) || restore.StatusRestored(job) || restore.RestoredAfter(cronJob, job)
	return restored && dependent.Orphaned(job, ownership(cronJob)) &&
		job.Name == jobName(cronJob, tickOf(job)) && job.DeletionTimestamp == nil
}

func (in *inputs) planAdoptions() (writes []change.Write) {
	for _, job := range in.jobs {
		if !metav1.IsControlledBy(job, in.cronJob) {
			writes = append(writes, dependent.Adopt(job, ownership(in.cronJob)))
		}
	}
	return writes
}

// beingRestored reports whether a job only seems unfinished, as it has not got its status back yet.
func (in *inputs) beingRestored(job *rayv1.RayJob) bool {
	lostStatus := job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusNew &&
		slices.Contains(job.Finalizers, rayv1.FinalizerRayJob)
	return lostStatus || !metav1.IsControlledBy(job, in.cronJob)
}

// restoredTick returns the last tick before a restored RayCronJob was created, if it has that tick's
// job, or else the zero time.
func (in *inputs) restoredTick(ticks timetable) time.Time {
	if len(in.jobs) == 0 {
		return time.Time{}
	}
	tick := tickOf(in.jobs[len(in.jobs)-1])
	if tick.After(in.now) || !ticks.next(tick).After(in.cronJob.CreationTimestamp.Time) {
		return time.Time{}
	}
	return tick
}
