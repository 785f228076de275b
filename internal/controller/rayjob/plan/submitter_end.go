package plan

import (
	"slices"
	"strings"
	"time"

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

const whyJobFinished = "the job has finished"

// podsWithLog returns the pods of the submitter Job that are to be kept, as they may have printed
// some of the job's log.
func (in *inputs) podsWithLog() []*corev1.Pod {
	mayHaveJob := rayEverHadJob(in.draft) || !manifest.AwaitsRelease(&in.ownSubmitter.Spec.Template.Spec)
	return filter(in.ownSubmitterPods, func(pod *corev1.Pod) bool {
		status, released := raypod.RayStatus(pod), pod.Annotations[rayv1.AnnotationRelease] != ""
		started := status != nil && (status.State.Waiting == nil || status.RestartCount > 0)
		return !in.cannotKeepPods && started && pod.DeletionTimestamp == nil && (mayHaveJob || released)
	})
}

// withStopDeadline returns a copy of a pod with a deadline that has passed, so that the kubelet kills
// it. A deadline on the Job would delete the pod.
func (in *inputs) withStopDeadline(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	if unfinished(pod) && pod.Annotations[annotationStopBy] == "" {
		template := &in.ownSubmitter.Spec.Template.Spec
		grace := ptr.Deref(template.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
		stopBy := in.now.Add(time.Duration(grace) * time.Second)
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotationStopBy, stopBy.UTC().Format(time.RFC3339))
		pod.Spec.ActiveDeadlineSeconds = new(int64(1))
	}
	return pod
}

// planPodStop ends a pod of the submitter Job, which then counts it as failed.
func (in *inputs) planPodStop(pod *corev1.Pod, why string) step {
	if !slices.Contains(in.podsWithLog(), pod) {
		return writeStep(change.Delete(pod).Because(why))
	}
	if pod.Annotations[annotationStopBy] != "" {
		return step{}
	}
	return writeStep(change.UpdateUnlocked(pod, in.withStopDeadline(pod)).Because(why))
}

// planSubmitterStop ends the Job of a finished RayJob, and its running pod, for good.
func (in *inputs) planSubmitterStop() step {
	running := filter(in.podsWithLog(), unfinished)
	if len(running) == 0 {
		return in.planSubmitterExpiry()
	}
	s := in.planNoRetries()
	for _, pod := range running {
		s = combine(s, in.planPodStop(pod, whyJobFinished))
	}
	return s
}

// planNoRetries keeps the Job from starting another pod, and leaves the running one alone.
func (in *inputs) planNoRetries() step {
	batchJob := in.ownSubmitter
	// Under OnFailure, a lower limit would count past restarts and delete the pod.
	if batchJob.Spec.Template.Spec.RestartPolicy != corev1.RestartPolicyNever || !hasRetriesLeft(batchJob) {
		return step{}
	}
	limited := batchJob.DeepCopy()
	limited.Spec.BackoffLimit = new(batchJob.Status.Failed)
	return writeStep(change.Update(batchJob, limited))
}

// planSubmitterExpiry fails the Job, which deletes those of its pods that have not ended.
func (in *inputs) planSubmitterExpiry() step {
	if in.ownSubmitter.Spec.ActiveDeadlineSeconds != nil {
		return step{}
	}
	expired := in.ownSubmitter.DeepCopy()
	expired.Spec.ActiveDeadlineSeconds = new(int64(1))
	return writeStep(change.UpdateUnlocked(in.ownSubmitter, expired).Because(whyJobFinished))
}

// planSubmitterDeletion frees the Job's name. Its pods with a log get the RayJob as a second owner, and so stay.
func (in *inputs) planSubmitterDeletion(why string) (s step) {
	if in.ownSubmitter == nil || in.ownSubmitter.DeletionTimestamp != nil {
		return s
	}
	owner := manifest.ControlledBy(rayv1.KindRayJob, in.job)[0]
	owner.Controller, owner.BlockOwnerDeletion = nil, nil
	for _, pod := range slices.DeleteFunc(in.podsWithLog(), in.keptForLog) {
		kept := in.withStopDeadline(pod)
		gang.Leave(kept)
		metav1.SetMetaDataAnnotation(&kept.ObjectMeta, rayv1.AnnotationLogOf, in.stored.RayClusterName)
		kept.OwnerReferences = append(kept.OwnerReferences, owner)
		s.writes = append(s.writes, change.Update(pod, kept).Because("its Job is being deleted"))
	}
	return combine(s, writeStep(change.Delete(in.ownSubmitter).Because(why)))
}

func (in *inputs) keptForLog(pod *corev1.Pod) bool {
	isJob := func(owner metav1.OwnerReference) bool { return owner.UID == in.job.UID }
	return pod.Annotations[rayv1.AnnotationLogOf] != "" && slices.ContainsFunc(pod.OwnerReferences, isJob)
}

// planSubmitterUpkeep is what submitter pods need in any state.
func (in *inputs) planSubmitterUpkeep() (s step) {
	if in.stored.JobDeploymentStatus.Finished() && len(in.gatedPods()) > 0 { // They would wait for ever.
		s = in.planSubmitterExpiry()
	}
	for _, pod := range in.ownSubmitterPods {
		s.wakeAt = in.next(s.wakeAt, proxyDeadline(pod))
	}
	return combine(s, in.planKeptPodDeletions())
}

// planKeptPodDeletions deletes those whose attempt the status has forgotten, and all that keep new pods out.
func (in *inputs) planKeptPodDeletions() (s step) {
	// Only a quota on the number of objects counts pods that have ended.
	overQuota := strings.Contains(in.PodRefusal, "count/pods") ||
		in.Cluster != nil && strings.Contains(in.Cluster.Status.Cause, "count/pods")
	inTheWay := overQuota && in.stored.JobStatus == "" && !in.stored.JobDeploymentStatus.Finished()
	for _, pod := range filter(in.trackedSubmitterPods, in.keptForLog) {
		cluster := pod.Annotations[rayv1.AnnotationLogOf]
		ranThere := func(attempt rayv1.JobAttempt) bool { return attempt.RayClusterName == cluster }
		listed := cluster == in.stored.RayClusterName || slices.ContainsFunc(in.stored.Attempts, ranThere)
		if pod.DeletionTimestamp == nil && raypod.Finished(pod) && (!listed || inTheWay) {
			s.writes = append(s.writes, change.Delete(pod).Because("it only keeps the log of an earlier attempt"))
		}
	}
	return s
}
