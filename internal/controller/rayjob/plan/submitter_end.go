package plan

import (
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/gang"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// Once the head is gone, a submitter's pod has the only copy of the log, and the kubelet drops that
// with the pod. So such a pod is stopped where it would be deleted. An ended pod holds no resources.

// annotationStopBy marks a pod that was told to stop, with the end of its grace period.
const annotationStopBy = "remora.ray.io/stop-by"

// podsWithLog returns the pods of the submitter Job that may have printed some of the job's log.
func (p *planner) podsWithLog(job *batchv1.Job) []*corev1.Pod {
	if p.failure != nil && change.Lasting(p.failure.Err) && change.Kind(p.failure.Write.Object) == "Pod" {
		p.plan.fallback = true // A policy that forbids keeping a pod must not keep the job from going on.
		return nil
	}
	mayHaveJob := p.shown() || !manifest.AwaitsRelease(&job.Spec.Template.Spec)
	return slices.DeleteFunc(p.submitterPods(job), func(pod *corev1.Pod) bool {
		status := raypod.RayStatus(pod)
		started := status != nil && (status.State.Waiting == nil || status.RestartCount > 0)
		return !started || pod.DeletionTimestamp != nil || !mayHaveJob && pod.Annotations[rayv1.AnnotationRelease] == ""
	})
}

// stopped returns a copy of a pod that the kubelet will end. The Job's own deadline would delete it.
func (p *planner) stopped(job *batchv1.Job, pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	if !raypod.Finished(pod) && pod.Annotations[annotationStopBy] == "" {
		spec := &job.Spec.Template.Spec
		grace := ptr.Deref(spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
		stopBy := p.now.Add(time.Duration(grace) * time.Second)
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotationStopBy, stopBy.UTC().Format(time.RFC3339))
		pod.Spec.ActiveDeadlineSeconds = new(int64(1))
	}
	return pod
}

// stopPod ends a pod of the submitter Job, which then counts it as failed.
func (p *planner) stopPod(job *batchv1.Job, pod *corev1.Pod) {
	switch {
	case !slices.Contains(p.podsWithLog(job), pod):
		p.write(change.Delete(pod).Because("its submitter has nothing left to do"))
	case pod.Annotations[annotationStopBy] == "":
		p.write(change.Patch(pod, p.stopped(job, pod)).Because("its submitter has nothing left to do"))
	}
}

// endSubmitter ends the Job and its running pod for good.
func (p *planner) endSubmitter() {
	job := p.submitterJob()
	if job == nil {
		return
	}
	running := slices.DeleteFunc(p.podsWithLog(job), raypod.Finished)
	if len(running) == 0 {
		p.expireSubmitter()
		return
	}
	p.forbidRetries(job)
	for _, pod := range running {
		p.stopPod(job, pod)
	}
}

// forbidRetries keeps a Job from starting another pod, and leaves the running one alone.
func (p *planner) forbidRetries(job *batchv1.Job) {
	// Under OnFailure, a lower limit would count past restarts and delete the pod.
	if job.Spec.Template.Spec.RestartPolicy == corev1.RestartPolicyNever &&
		ptr.Deref(job.Spec.BackoffLimit, 0) > job.Status.Failed {
		limited := job.DeepCopy()
		limited.Spec.BackoffLimit = new(job.Status.Failed)
		p.write(change.Update(job, limited))
	}
}

// expireSubmitter fails the Job, which deletes those of its pods that have not ended.
func (p *planner) expireSubmitter() {
	job := p.submitterJob()
	if job == nil || job.Spec.ActiveDeadlineSeconds != nil {
		return
	}
	ended := job.DeepCopy()
	ended.Spec.ActiveDeadlineSeconds = new(int64(1))
	p.write(change.Patch(job, ended).Because("the job has finished"))
}

// deleteSubmitter frees the Job's name. Its pods with a log get the RayJob as a second owner, and so stay.
func (p *planner) deleteSubmitter() {
	job := p.submitterJob()
	if job == nil || job.DeletionTimestamp != nil {
		return
	}
	for _, pod := range p.podsWithLog(job) {
		if p.keeps(pod) {
			continue
		}
		kept := p.stopped(job, pod)
		gang.Leave(kept)
		metav1.SetMetaDataAnnotation(&kept.ObjectMeta, rayv1.AnnotationLogOf, p.job.Status.RayClusterName)
		owner := manifest.ControlledBy(rayv1.KindRayJob, p.job)[0]
		owner.Controller, owner.BlockOwnerDeletion = nil, nil
		kept.OwnerReferences = append(kept.OwnerReferences, owner)
		p.write(change.Update(pod, kept).Because("its Job is being deleted"))
	}
	p.write(change.Delete(job).Because("the attempt has ended, or needs a new submitter"))
}

func (p *planner) keeps(pod *corev1.Pod) bool {
	isJob := func(owner metav1.OwnerReference) bool { return owner.UID == p.job.UID }
	return pod.Annotations[rayv1.AnnotationLogOf] != "" && slices.ContainsFunc(pod.OwnerReferences, isJob)
}

// pruneKeptPods deletes those whose attempt the status has forgotten, and all that keep new pods out.
func (p *planner) pruneKeptPods() {
	status := &p.job.Status
	// Only a quota on the number of objects counts pods that have ended.
	refused := strings.Contains(p.PodRefusal, "count/pods") ||
		p.Cluster != nil && strings.Contains(p.Cluster.Status.Cause, "count/pods")
	inTheWay := refused && status.JobStatus == "" && !status.JobDeploymentStatus.Finished()
	for _, pod := range p.SubmitterPods {
		cluster := pod.Annotations[rayv1.AnnotationLogOf]
		ranThere := func(attempt rayv1.JobAttempt) bool { return attempt.RayClusterName == cluster }
		recorded := cluster == status.RayClusterName || slices.ContainsFunc(status.Attempts, ranThere)
		if p.keeps(pod) && pod.DeletionTimestamp == nil && raypod.Finished(pod) && (!recorded || inTheWay) {
			p.write(change.Delete(pod).Because("it only keeps the log of an earlier attempt"))
		}
	}
}
