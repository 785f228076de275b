package plan

import (
	"cmp"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// An attempt is held until its head has said that the ID is free and its submitter is able to act.
// Until then nothing can have reached Ray, so a lost head or an edit costs no attempt. The end of
// the hold is stored before any submitter is let go.

// held reports whether, by this status, nothing can have been submitted.
func (p *planner) held(status *rayv1.RayJobStatus) bool {
	switch {
	case status.Head != nil:
		return status.Head.Held
	case status.JobDeploymentStatus != rayv1.JobDeploymentStatusInitializing:
		return false
	case p.mode() == rayv1.SidecarMode && p.ownsCluster(): // KubeRay's submitters do not wait.
		return manifest.AwaitsRelease(&p.Cluster.Spec.HeadGroupSpec.Template.Spec)
	default:
		job := p.submitterJob()
		return job == nil || manifest.AwaitsRelease(&job.Spec.Template.Spec) && !manifest.Gated(&job.Spec.Template.Spec)
	}
}

// holdHead records the head that an attempt is about to start on.
func (p *planner) holdHead() {
	held := p.held(p.status)
	p.pinHead()
	if head := p.status.Head; head != nil {
		head.Held, head.Marked = held, p.submitterMarks()
		p.endHold()
	}
}

// submitterMarks reports whether the job will bear the RayJob's UID. It does not if the user's
// command submits it, or a submitter that an earlier operator made.
func (p *planner) submitterMarks() bool {
	switch job := p.submitterJob(); {
	case p.mode() == rayv1.SidecarMode:
		return manifest.SubmitsFor(&p.Cluster.Spec.HeadGroupSpec.Template.Spec) == p.job.UID
	case job != nil:
		return manifest.SubmitsFor(&job.Spec.Template.Spec) == p.job.UID
	default:
		return p.mode() == rayv1.HTTPMode || !manifest.HasOwnSubmitter(&p.job.Spec)
	}
}

func (p *planner) endHold() {
	head := p.status.Head
	if head != nil && head.Held && p.answered() && !p.Ray.Failing() && p.idFreeAt(head) && p.submitterWaits() {
		head.Held = false
	}
}

// submitterWaits reports whether the submitter would act as soon as it is let go.
func (p *planner) submitterWaits() bool {
	if p.mode() != rayv1.K8sJobMode || manifest.HasOwnSubmitter(&p.job.Spec) {
		return true
	}
	job := p.submitterJob()
	return job != nil && job.DeletionTimestamp == nil && !manifest.SubmitterOutdated(job, p.job) &&
		slices.ContainsFunc(p.submitterPods(job), submitterRuns)
}

// backToStart returns an attempt that has submitted nothing to Initializing.
func (p *planner) backToStart() {
	status := p.status
	if loss := p.headLoss(); status.Head != nil && loss != "" {
		p.announce(change.Warning("Run", rayv1.ReasonHeadLostEarly, "The job waits for a new head, as %s before it was submitted", loss))
	}
	status.JobDeploymentStatus = rayv1.JobDeploymentStatusInitializing
	status.Head, status.DashboardURL, status.JobStatusCheckFailureStartTime = nil, "", nil
}

// sidecarUnusable reports whether a sidecar that has submitted nothing never can for this RayJob.
func (p *planner) sidecarUnusable() bool {
	if p.mode() != rayv1.SidecarMode || !p.ownsCluster() || !p.held(p.status) {
		return false
	}
	owner := manifest.SubmitsFor(&p.Cluster.Spec.HeadGroupSpec.Template.Spec)
	return p.sidecarHeadLost() || owner != "" && owner != p.job.UID
}

// release lets a waiting submitter submit, to the attempt's session alone.
func (p *planner) release(pod *corev1.Pod) {
	if pod.Annotations[rayv1.AnnotationRelease] != "" || pod.DeletionTimestamp != nil || raypod.Finished(pod) {
		return
	}
	released := pod.DeepCopy()
	metav1.SetMetaDataAnnotation(&released.ObjectMeta, rayv1.AnnotationRelease, cmp.Or(p.status.Head.Session, "any"))
	p.write(change.Patch(pod, released))
}

// gatedPods returns the pods with a user's command that wait for openGates.
func (p *planner) gatedPods() []*corev1.Pod {
	job := p.submitterJob()
	if job == nil {
		return nil
	}
	return slices.DeleteFunc(p.submitterPods(job), func(pod *corev1.Pod) bool {
		return !manifest.Gated(&pod.Spec) || pod.DeletionTimestamp != nil || raypod.Finished(pod)
	})
}

// openGates lets a user's command start where it cannot run the job a second time: on the attempt's
// head, or on one that has the job and so refuses its ID. heard has asked since the pod appeared.
func (p *planner) openGates() {
	safe := p.answered() && !p.Ray.Failing() && (p.rayJob() != nil || p.maySubmit())
	if !safe || p.status.JobDeploymentStatus != rayv1.JobDeploymentStatusRunning {
		return
	}
	for _, pod := range p.gatedPods() {
		opened := pod.DeepCopy()
		opened.Spec.SchedulingGates = slices.DeleteFunc(opened.Spec.SchedulingGates, func(gate corev1.PodSchedulingGate) bool {
			return gate == manifest.SubmitterGate
		})
		p.write(change.Update(pod, opened))
	}
}

// dropGatedPods ends the Job of a finished RayJob whose next pod would wait for ever.
func (p *planner) dropGatedPods() {
	if p.job.Status.JobDeploymentStatus.Finished() && len(p.gatedPods()) > 0 {
		p.expireSubmitter()
	}
}

// forbidUngatedRetries guards a user's command whose Job has no gate, once Ray has the job. A Job's
// template cannot change, but its retries can be taken away.
func (p *planner) forbidUngatedRetries(job *batchv1.Job) {
	pod := &job.Spec.Template.Spec
	unguarded := manifest.HasOwnSubmitter(&p.job.Spec) && !manifest.Gated(pod) && !manifest.AwaitsRelease(pod)
	if unguarded && job.Status.Active > 0 {
		p.forbidRetries(job)
	}
}
