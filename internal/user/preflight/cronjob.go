package preflight

import (
	"slices"

	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	cronplan "github.com/remora-ray/remora/internal/controller/raycronjob/plan"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/kuberay"
	"github.com/remora-ray/remora/internal/model/validate"
)

func (d *dryRun) reconcileCronJob(cronJob *rayv1.RayCronJob) []change.Write {
	owned := related[*rayv1.RayJob](d.store, ownedBy, string(cronJob.UID))
	labelled := related[*rayv1.RayJob](d.store, rayv1.LabelCronJobName, cronJob.Namespace, cronJob.Name)
	snapshot := cronplan.Snapshot{Jobs: append(owned, slices.DeleteFunc(labelled, hasOwner)...)}
	p := cronplan.Decide(cronJob, snapshot, cronplan.Settings{Limits: d.options.Limits, Zone: d.now.Location()}, d.now)
	storeStatus(d, cronJob, &cronJob.Status, p.Report(nil).Status)
	return p.AllWrites()
}

func (d *dryRun) adviseOnCronJob(f *Finding, cronJob *rayv1.RayCronJob) {
	if _, errs := validate.CronJob(cronJob, d.options.Limits); len(errs) > 0 {
		f.noteInvalid(errs, true)
		return
	}
	job := &rayv1.RayJob{Spec: cronJob.Spec.JobTemplate}
	job.Name, job.Annotations = cronJob.Name, ptr.Deref(cronJob.Spec.JobMetadata, rayv1.JobMetadata{}).Annotations
	if !job.Spec.SelectsCluster() {
		d.adviseOnNextCluster(f, job.Spec.RayClusterSpec, nil, false)
	}
	// KubeRay ignores every RayCronJob unless a feature gate is on.
	if slices.ContainsFunc(d.writes[keyOf(cronJob)], func(w appliedWrite) bool { return w.Verb == change.VerbCreate }) {
		f.note(Write, "a run is overdue, and starts at once; set spec.suspend to hold it back")
	}
	if !kuberay.WrittenByRemora(cronJob.Status.Conditions) {
		cluster := get[*rayv1.RayCluster](d.before, cronJob.Namespace, job.Spec.ClusterSelector[rayv1.LabelCluster])
		d.adviseOnSubmitter(f, job, cluster, "in its next jobs")
	}
}
