package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/restore"
)

const (
	// terminationTimeout is how long a deleted object may stay before the status names it. Naming each
	// one at once would cost a write for each pod that goes.
	terminationTimeout = time.Minute

	reasonRemovingPods = "RemovingPods"
	whyAttemptEnded    = "the attempt has ended"
)

// planTearDown removes an attempt's cluster and submitter. It waits until their pods have ended or are
// abandoned, so that the quota is free and the next attempt does not overlap this one.
func (in *inputs) planTearDown() step {
	s := combine(in.planClusterDeletion(whyAttemptEnded), in.planSubmitterDeletion(whyAttemptEnded))
	left := slices.Clone(in.ownChildren)
	for _, pod := range filter(in.trackedPods, unfinished) {
		orphan := in.orphanedRayPod(pod)
		if in.Cluster == nil && (orphan || in.goesWithCluster(pod)) {
			left = append(left, pod)
			if orphan && pod.DeletionTimestamp == nil { // No garbage collector will.
				s.writes = append(s.writes, change.Delete(pod).Because(whyAttemptEnded))
			}
		}
	}
	for _, pod := range filter(filter(in.trackedSubmitterPods, unfinished), in.goesWithSubmitter) {
		left = append(left, pod)
	}
	if len(left) > 0 {
		return combine(s, in.planWaitForTermination(left))
	}
	return in.planNextAttempt()
}

// planNextAttempt clears the status of an attempt that is gone, and begins the next unless the job is suspended.
func (in *inputs) planNextAttempt() step {
	old := in.draft
	s := step{draft: &rayv1.RayJobStatus{
		StartTime:  old.StartTime,
		Succeeded:  old.Succeeded,
		Failed:     old.Failed,
		Attempts:   slices.Clone(old.Attempts),
		Conditions: old.Conditions,
	}}
	s.events = in.recordAbandonedPods(lastAttempt(s.draft))
	if old.JobDeploymentStatus == rayv1.JobDeploymentStatusSuspending {
		s.draft.JobDeploymentStatus = rayv1.JobDeploymentStatusSuspended
		return s
	}
	return combine(s, in.withDraft(s.draft).planNewAttempt())
}

// planClusterDeletion deletes the cluster, if it is the job's own.
func (in *inputs) planClusterDeletion(why string) step {
	if in.ownCluster == nil || in.ownCluster.DeletionTimestamp != nil {
		return step{}
	}
	return writeStep(change.Delete(in.ownCluster).Because(why))
}

// goesWithCluster tells a pod of the attempt's cluster from a foreign pod with its labels.
func (in *inputs) goesWithCluster(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Name == in.stored.RayClusterName
}

// orphanedRayPod reports whether a pod was made for the job's own cluster, which may be gone, and has no owner.
func (in *inputs) orphanedRayPod(pod *corev1.Pod) bool {
	template, name := in.source.template, metav1.ObjectMeta{Name: in.stored.RayClusterName}
	return template != nil && restore.IsOrphanedPod(pod, &rayv1.RayCluster{ObjectMeta: name, Spec: *template})
}

// goesWithSubmitter tells a submitter's pod from a copy with its labels, which nobody will delete.
func (in *inputs) goesWithSubmitter(pod *corev1.Pod) bool {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.Name == in.job.Name
	}
	return in.keptForLog(pod) || restore.GeneratedFor(in.job, pod.Name)
}

// planWaitForTermination names the first of the objects that is overdue, if any.
func (in *inputs) planWaitForTermination(left []change.Object) step {
	s := step{blocker: raystatus.Waiting(reasonRemovingPods, "waiting for the last attempt's pods to go")}
	for _, object := range left {
		switch due, finalizers := object.GetDeletionTimestamp(), object.GetFinalizers(); {
		case due == nil:
		case !in.expired(due.Add(terminationTimeout)):
			s.wakeAt = in.next(s.wakeAt, due.Add(terminationTimeout))
		case slices.Contains(finalizers, rayv1.FinalizerRedisCleanup): // That has a timeout of its own.
			s.blocker = raystatus.Waiting(reasonRemovingPods,
				"waiting for %s to remove its keys from Redis", change.Describe(object))
			return s
		case !slices.Contains(finalizers, metav1.FinalizerDeleteDependents):
			s.blocker = raystatus.Stalled("NotTerminating", "%s should have been gone since %s; its finalizers are %v",
				change.Describe(object), due.UTC().Format(time.RFC3339), finalizers)
			return s
		}
	}
	return s
}
