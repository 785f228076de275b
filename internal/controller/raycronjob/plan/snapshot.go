package plan

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/validate"
)

// Settings are the operator's choices for all RayCronJobs.
type Settings struct {
	Limits validate.Limits
	// Zone is the time zone of a schedule that names none.
	Zone *time.Location
}

// Snapshot is what a reconcile has read beside the RayCronJob.
type Snapshot struct {
	// Jobs are its own RayJobs, and the ownerless ones with its label.
	Jobs []*rayv1.RayJob
}

// inputs is all that the steps decide from. No step changes it.
type inputs struct {
	cronJob *rayv1.RayCronJob
	// jobs are those that it owns or adopts, oldest first.
	jobs     []*rayv1.RayJob
	settings Settings
	now      time.Time
}

func newInputs(cronJob *rayv1.RayCronJob, snapshot Snapshot, settings Settings, now time.Time) *inputs {
	jobs := slices.DeleteFunc(slices.Clone(snapshot.Jobs), func(job *rayv1.RayJob) bool {
		return !metav1.IsControlledBy(job, cronJob) && !leftByRestore(cronJob, job)
	})
	slices.SortFunc(jobs, func(a, b *rayv1.RayJob) int { return tickOf(a).Compare(tickOf(b)) })
	return &inputs{cronJob: cronJob, jobs: jobs, settings: settings, now: now}
}
