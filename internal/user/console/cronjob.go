package console

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/view"
)

func (d *detail) describeCronJob(cronJob *rayv1.RayCronJob, jobs Snapshot) {
	var own []row
	for _, job := range jobs.Objects {
		if metav1.IsControlledBy(job, cronJob) {
			own = append(own, rowOf(job))
		}
	}
	slices.SortFunc(own, func(a, b row) int {
		return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.Name, b.Name))
	})
	spec, status := &cronJob.Spec, &cronJob.Status
	d.Conditions, d.Jobs = status.Conditions, new(listingOf(own, jobs))
	next, nextText := view.NextRun(cronJob)
	d.addFacts(
		fact{Label: "Schedule", Text: spec.Schedule},
		fact{Label: "Time zone", Text: *cmp.Or(spec.TimeZone, new("The operator's"))},
		fact{Label: "Overlap", Text: string(cmp.Or(spec.ConcurrencyPolicy, rayv1.AllowConcurrent))},
		fact{Label: "Next run", Text: nextText, Time: next},
		fact{Label: "Last run", Time: status.LastScheduleTime},
		fact{Label: "Last success", Time: status.LastSuccessfulTime},
		poolFact(cronJob.Namespace, spec.JobTemplate.Pool()),
		fact{Label: "Command", Text: spec.JobTemplate.Entrypoint, Code: true},
	)
}
