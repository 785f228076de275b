package plan

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/gang"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/validate"
)

// planGang keeps the job's part of its gang true: the submitter, and any group that outlives one
// attempt's cluster. It runs last, as it amends what the pass is about to create.
func (p *planner) planGang() {
	scheduler := p.settings.Scheduler
	if scheduler == nil {
		return
	}
	newCluster, newSubmitter := creating[*rayv1.RayCluster](p.plan.Writes), creating[*batchv1.Job](p.plan.Writes)
	members := p.gang(newCluster)
	if members == nil {
		return
	}
	planned := scheduler.Plan(members, p.GangObjects)

	if obstacle := planned.Blocker; obstacle != nil {
		p.hinder(hindrance{obstacle.Reason, obstacle.Message, !p.shown()})
		p.reached(p.now.Add(admissionPatience)) // No watch shows a stranger's group go.
		if newCluster != nil {
			p.plan.Writes = slices.DeleteFunc(p.plan.Writes, func(write change.Write) bool { return write.Object == newCluster })
		}
	}
	if newSubmitter != nil {
		template := &newSubmitter.Spec.Template
		scheduler.Marks(members, gang.SubmitterTask).Apply(&template.ObjectMeta, &template.Spec)
	}
	if newCluster == nil {
		// Last, so that a refusal holds up nothing else.
		p.write(planned.Writes...)
		return
	}
	for key, value := range planned.ClusterAnnotations {
		metav1.SetMetaDataAnnotation(&newCluster.ObjectMeta, key, value)
	}
	p.plan.Writes = slices.Concat(planned.Writes, p.plan.Writes)
}

// gang returns the pods that the job wants now, or nil to leave its group as it is.
func (p *planner) gang(cluster *rayv1.RayCluster) *gang.Gang {
	state := p.job.Status.JobDeploymentStatus
	if cluster == nil && p.ownsCluster() && p.Cluster.DeletionTimestamp == nil && !ptr.Deref(p.Cluster.Spec.Suspend, false) {
		cluster = p.Cluster
	}

	var members *gang.Gang
	switch selected := p.Cluster != nil && !p.ownsCluster(); {
	case cluster != nil && len(validate.Cluster(cluster, p.settings.Limits)) > 0:
		return nil
	case cluster != nil:
		members = gang.Of(p.job, cluster, p.Pods, p.settings.Manifest)
	case selected && (state == rayv1.JobDeploymentStatusInitializing || state == rayv1.JobDeploymentStatusRunning):
		members, cluster = gang.Empty(p.job), p.Cluster
	case p.liveSubmitterPod() != nil, !selected && slices.ContainsFunc(p.Pods, func(pod *corev1.Pod) bool { return !raypod.Finished(pod) }):
		return nil // The quota is in use until the last pod has gone.
	default:
		return gang.Empty(p.job)
	}
	if pod := p.submitterPod(cluster); pod != nil && (!state.Finished() || p.liveSubmitterPod() != nil) {
		members.AddSubmitter(pod)
	}
	return members
}

// submitterPod returns the pod of the submitter Job as it is or will be, or nil if there is none.
func (p *planner) submitterPod(cluster *rayv1.RayCluster) *corev1.PodSpec {
	if job := p.submitterJob(); job != nil && job.DeletionTimestamp == nil {
		return &job.Spec.Template.Spec
	}
	if p.mode() != rayv1.K8sJobMode || p.invalid != nil {
		return nil
	}
	job, err := manifest.SubmitterJob(p.job, cluster, p.submitterOptions(&cluster.Spec))
	if err != nil {
		return nil
	}
	return &job.Spec.Template.Spec
}

// warnOfScheduler tells of a submitter whose own choice of scheduler will be replaced.
func (p *planner) warnOfScheduler() {
	scheduler, template := p.settings.Scheduler, p.job.Spec.SubmitterPodTemplate
	if scheduler == nil || template == nil || p.job.Spec.Mode() != rayv1.K8sJobMode {
		return
	}
	members := gang.Empty(p.job)
	members.AddSubmitter(&template.Spec)
	for _, warning := range members.Overruled(scheduler) {
		p.announce(change.Warning("Validate", "SchedulerReplaced", "%s", warning))
	}
}

// creating returns the object of a type that writes create, or nil.
func creating[T change.Object](writes []change.Write) (object T) {
	for _, write := range writes {
		if created, ok := write.Object.(T); ok && write.Verb == change.VerbCreate {
			return created
		}
	}
	return object
}
