package preflight

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/kuberay"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/restore"
	"github.com/remora-ray/remora/internal/model/retention"
	"github.com/remora-ray/remora/internal/model/validate"
)

func (r *review) job(job *rayv1.RayJob) {
	state, errs := job.Status.JobDeploymentStatus, validate.Job(job, r.options.Limits)
	refusedToday := state == rayv1.JobDeploymentStatusValidationFailed
	if refusedToday && len(errs) == 0 && job.Status.RayClusterName != "" {
		state = kuberay.OverwrittenState(&job.Status)
	}
	cluster := r.clusterNamed(job.Namespace, cmp.Or(job.Status.RayClusterName, job.Spec.ClusterSelector[rayv1.LabelCluster]))
	r.strayClusters(job, cluster)
	if state.Finished() {
		r.cleanUp(job, state, cluster)
		return
	}
	if len(errs) > 0 {
		r.invalid(errs, !refusedToday)
		return
	}
	if !job.Spec.SelectsCluster() {
		r.nextCluster(job.Spec.RayClusterSpec, cluster, false)
	}
	if refusedToday {
		r.note(Write, "KubeRay refused it; Remora accepts it, and runs it")
	}
	if state == rayv1.JobDeploymentStatusWaiting && job.Spec.JobID == "" {
		r.waiting(job)
	}
	if state == rayv1.JobDeploymentStatusRunning && isOwnCluster(job, cluster) {
		r.child(manifest.StableHeadService(rayv1.KindRayJob, job, cluster, r.head(cluster), r.options.Manifest))
	}
	when := "from now on"
	if state == rayv1.JobDeploymentStatusRunning {
		when = "if it is submitted again"
	}
	if !kuberay.WrittenByRemora(job.Status.Conditions) {
		r.submission(job, cluster, when)
	}
}

func isOwnCluster(job *rayv1.RayJob, cluster *rayv1.RayCluster) bool {
	return cluster != nil && (metav1.IsControlledBy(cluster, job) ||
		!job.Spec.SelectsCluster() && restore.LeftByRestore(job, restore.JobRestored(job), cluster))
}

// strayClusters names the job's cluster if it has no owner, and any that KubeRay has lost track of.
func (r *review) strayClusters(job *rayv1.RayJob, current *rayv1.RayCluster) {
	if isOwnCluster(job, current) && len(current.OwnerReferences) == 0 {
		r.note(Write, "it takes back RayCluster %s, which has no owner", current.Name)
	}
	for _, cluster := range r.clusters {
		if metav1.IsControlledBy(cluster, job) && restore.GeneratedFor(job, cluster.Name) &&
			cluster.Name != job.Status.RayClusterName && cluster.DeletionTimestamp == nil {
			r.note(Restart, "it deletes its RayCluster %s, which its status does not name", cluster.Name)
		}
	}
}

// cleanUp names what KubeRay has kept of a finished job although a policy was due.
func (r *review) cleanUp(job *rayv1.RayJob, state rayv1.JobDeploymentStatus, cluster *rayv1.RayCluster) {
	if len(validate.JobCleanUp(&job.Spec, r.options.Limits)) > 0 {
		return
	}
	status := job.Status
	status.JobDeploymentStatus, status.EndTime = state, cmp.Or(status.EndTime, &metav1.Time{Time: r.now})
	isWorker := func(pod *corev1.Pod) bool { return !raypod.IsHead(pod) }
	switch policy := retention.Due(&job.Spec, &status, r.options.DeleteFinishedJobs, r.reached); {
	case policy == rayv1.DeleteSelf:
		r.note(Restart, "its clean-up is due, and deletes the RayJob")
	case !isOwnCluster(job, cluster) || cluster.DeletionTimestamp != nil:
	case policy == rayv1.DeleteCluster:
		r.note(Restart, "its clean-up is due, and deletes RayCluster %s", cluster.Name)
	case policy == rayv1.DeleteWorkers && slices.ContainsFunc(r.running(cluster), isWorker):
		r.note(Restart, "its clean-up is due, and deletes the workers of RayCluster %s", cluster.Name)
	}
}

// waiting names the fields that KubeRay ignores while an interactive job waits for its user.
func (r *review) waiting(job *rayv1.RayJob) {
	spec, start := &job.Spec, job.Status.StartTime
	switch seconds := ptr.Deref(spec.ActiveDeadlineSeconds, 0); {
	case spec.SuspendRequested():
		r.note(Restart, "spec.suspend takes effect, and deletes its cluster")
	case seconds > 0 && start != nil && r.reached(start.Add(time.Duration(seconds)*time.Second)):
		r.note(Restart, "spec.activeDeadlineSeconds has passed, so it fails and is cleaned up")
	}
}

func (r *review) reached(moment time.Time) bool { return !r.now.Before(moment) }

func (r *review) cronJob(cronJob *rayv1.RayCronJob) {
	schedule, errs := validate.CronJob(cronJob, r.options.Limits)
	last := cronJob.Status.LastScheduleTime
	if len(errs) > 0 {
		r.invalid(errs, true)
		return
	}
	if template := &cronJob.Spec.JobTemplate; !template.SelectsCluster() {
		r.nextCluster(template.RayClusterSpec, nil, false)
	}
	// KubeRay ignores every RayCronJob unless a feature gate is on.
	if since := cmp.Or(last, &cronJob.CreationTimestamp); !cronJob.Spec.Suspend && schedule.Next(since.Time).Before(r.now) {
		r.note(Write, "a run is overdue, and starts at once; set spec.suspend to hold it back")
	}
	if kuberay.WrittenByRemora(cronJob.Status.Conditions) {
		return
	}
	job := &rayv1.RayJob{Spec: cronJob.Spec.JobTemplate}
	job.Name, job.Annotations = cronJob.Name, ptr.Deref(cronJob.Spec.JobMetadata, rayv1.JobMetadata{}).Annotations
	r.submission(job, r.clusterNamed(cronJob.Namespace, job.Spec.ClusterSelector[rayv1.LabelCluster]), "in its next jobs")
}

// submission names what would differ from KubeRay in a valid job's submitter. cluster may be nil.
func (r *review) submission(job *rayv1.RayJob, cluster *rayv1.RayCluster, when string) {
	spec, mode := &job.Spec, job.Spec.Mode()
	if mode != rayv1.SidecarMode && (mode != rayv1.K8sJobMode || manifest.HasOwnSubmitter(spec)) {
		return
	}
	if cluster == nil {
		cluster = &rayv1.RayCluster{Spec: ptr.Deref(spec.RayClusterSpec, rayv1.RayClusterSpec{})}
	}
	shell := cmp.Or(job.Annotations[rayv1.AnnotationEntrypointShell], r.options.EntrypointShell)
	options := manifest.SubmitterOptions{Options: r.options.Manifest}
	options.Shell = shell == rayv1.EntrypointShellSubmitter || shell == "" && manifest.SubmitterShellReliance(spec, &cluster.Spec) != ""
	if effect := manifest.SubmitterShellEffect(spec); effect != "" && !options.Shell {
		r.note(Nothing, "%s, %s; the annotation %s=%s keeps KubeRay's way", when, effect, rayv1.AnnotationEntrypointShell, rayv1.EntrypointShellSubmitter)
	}
	if mode != rayv1.K8sJobMode {
		return
	}
	options.SubmitterImage = cmp.Or(options.SubmitterImage, "Remora's small image (unless that is turned off)") // The chart names one.
	if submitter, err := manifest.SubmitterJob(job, cluster, options); err == nil && manifest.UsesSmallImage(submitter) {
		r.note(Nothing, "%s, the submitter runs in %s instead of the Ray image", when, options.SubmitterImage)
	}
}
