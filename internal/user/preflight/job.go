package preflight

import (
	"cmp"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	jobplan "github.com/remora-ray/remora/internal/controller/rayjob/plan"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/kuberay"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/restore"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/shared/quarantine"
)

// cleanUpDelay is more than the clean-up of a job that the operator has ended waits for its log.
const cleanUpDelay = time.Minute

func (d *dryRun) reconcileJob(job *rayv1.RayJob) []change.Write {
	now, listed := d.now, get[*rayv1.RayJob](d.before, job.Namespace, job.Name)
	if job.Status.EndTime != nil && listed.Status.EndTime == nil {
		now = now.Add(cleanUpDelay)
	}
	snapshot := d.jobSnapshot(job)
	snapshot.Ray.TriedAt = now // The planner ends no attempt before it has polled Ray, if only in vain.
	settings := jobplan.Settings{
		Manifest: d.options.Manifest, Limits: d.options.Limits,
		EntrypointShell: d.options.EntrypointShell, DeleteAfterFinish: d.options.DeleteFinishedJobs,
	}
	p := jobplan.Decide(job, snapshot, settings, now)
	status := p.Report(nil).Status
	if p.Checkpoint != "" {
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, rayv1.AnnotationCheckpoint, p.Checkpoint)
	}
	storeStatus(d, job, &job.Status, status)
	return p.AllWrites()
}

func (d *dryRun) jobSnapshot(job *rayv1.RayJob) jobplan.Snapshot {
	namespace := job.Namespace
	pods := related[*corev1.Pod](d.store, rayv1.LabelOriginatedName, namespace, job.Name)
	snapshot := jobplan.Snapshot{
		Cluster:       get[*rayv1.RayCluster](d.store, namespace, job.Status.RayClusterName),
		Pods:          d.store.rayPods(namespace, job.Status.RayClusterName),
		SubmitterJob:  get[*batchv1.Job](d.store, namespace, job.Name),
		SubmitterPods: slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !isSubmitter(pod) }),
		Service:       get[*corev1.Service](d.store, namespace, rayspec.StableHeadServiceName(job.Name)),
		ClusterSuffix: nameSuffix,
		IDSuffix:      nameSuffix,
	}
	if sweep := jobplan.SweepOf(job); sweep != "" && !jobplan.HoldsSweepPlace(job) {
		snapshot.Sweep = slices.DeleteFunc(related[*rayv1.RayJob](d.store, rayv1.LabelSweep, namespace, sweep),
			func(other *rayv1.RayJob) bool { return jobplan.SweepOf(other) == "" })
	}
	if snapshot.Cluster != nil {
		snapshot.Unreadable = quarantine.Problem(snapshot.Cluster)
	}
	for _, cluster := range related[*rayv1.RayCluster](d.store, rayv1.LabelOriginatedName, namespace, job.Name) {
		snapshot.Clusters = append(snapshot.Clusters, cluster)
		if restore.HasOrphanedPods(cluster, d.store.rayPods(namespace, cluster.Name)) {
			snapshot.ClustersWithOrphans = append(snapshot.ClustersWithOrphans, cluster.UID)
		}
	}
	return snapshot
}

func (d *dryRun) adviseOnJob(f *Finding, job *rayv1.RayJob) {
	was, is := &job.Status, &after(d, job).Status
	failed := ptr.Deref(is.Failed, 0) > ptr.Deref(was.Failed, 0) && !was.JobStatus.Terminal()
	if failed && len(is.Attempts) > 0 {
		f.note(Restart, "its attempt fails: %s", is.Attempts[len(is.Attempts)-1].Message)
	}
	if is.JobDeploymentStatus.Finished() || d.deletedBy[job.UID] != "" {
		return
	}
	refusedToday := was.JobDeploymentStatus == rayv1.JobDeploymentStatusValidationFailed
	if errs := validate.Job(job, d.options.Limits); len(errs) > 0 {
		f.noteInvalid(errs, !refusedToday)
		return
	}
	clusterName := cmp.Or(was.RayClusterName, job.Spec.ClusterSelector[rayv1.LabelCluster])
	cluster := get[*rayv1.RayCluster](d.before, job.Namespace, clusterName)
	if !job.Spec.SelectsCluster() {
		d.adviseOnNextCluster(f, job.Spec.RayClusterSpec, cluster, false)
	}
	refuser, when := "KubeRay", "from now on"
	if was.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning {
		when = "if it is submitted again"
	}
	if kuberay.WrittenByRemora(was.Conditions) {
		refuser = "an earlier Remora"
	} else {
		d.adviseOnSubmitter(f, job, cluster, when)
	}
	if refusedToday {
		f.note(Write, "%s refused it; Remora accepts it, and runs it", refuser)
	}
}

// adviseOnSubmitter names what would differ from KubeRay in a valid job's submitter. cluster may be nil.
func (d *dryRun) adviseOnSubmitter(f *Finding, job *rayv1.RayJob, cluster *rayv1.RayCluster, when string) {
	spec, mode := &job.Spec, job.Spec.Mode()
	if mode != rayv1.SidecarMode && (mode != rayv1.K8sJobMode || manifest.HasUserCommand(spec)) {
		return
	}
	cluster = cmp.Or(cluster, &rayv1.RayCluster{Spec: ptr.Deref(spec.RayClusterSpec, rayv1.RayClusterSpec{})})
	options := manifest.SubmitterOptions{Options: d.options.Manifest}
	options.Shell = manifest.UsesSubmitterShell(job, &cluster.Spec, d.options.EntrypointShell)
	if effect := manifest.SubmitterShellEffect(spec); effect != "" && !options.Shell {
		f.note(Nothing, "%s, %s; the annotation %s=%s keeps KubeRay's way",
			when, effect, rayv1.AnnotationEntrypointShell, rayv1.EntrypointShellSubmitter)
	}
	// The plugin does not know the image, which the chart names.
	options.SubmitterImage = cmp.Or(options.SubmitterImage, "Remora's small image (unless that is turned off)")
	submitter, err := manifest.SubmitterJob(job, cluster, options)
	if mode == rayv1.K8sJobMode && err == nil && manifest.UsesSmallImage(submitter) {
		f.note(Nothing, "%s, the submitter runs in %s instead of the Ray image", when, options.SubmitterImage)
	}
}
