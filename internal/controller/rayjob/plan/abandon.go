package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// A pod on a dead node stays for ever, as no kubelet confirms its end. So a deleted or stopped pod is
// abandoned after a while. It is not among the tracked pods, so that no rule can wait for it.

const maxAbandonedPods = 10

// abandonedAt returns when to stop waiting for a pod, or zero if it was neither deleted nor stopped.
func abandonedAt(pod *corev1.Pod) time.Time {
	if stopBy := stopBy(pod); stopBy != nil && unfinished(pod) {
		return change.Earliest(raypod.AbandonedAt(pod), raypod.UnconfirmedAt(stopBy.Time))
	}
	return raypod.AbandonedAt(pod)
}

func (in *inputs) isAbandoned(pod *corev1.Pod) bool { return in.expired(abandonedAt(pod)) }

func (in *inputs) separateAbandonedPods() {
	in.trackedPods = slices.DeleteFunc(slices.Clone(in.Pods), in.isAbandoned)
	in.trackedSubmitterPods = slices.DeleteFunc(slices.Clone(in.SubmitterPods), in.isAbandoned)
	in.abandoned = filter(slices.Concat(in.Pods, in.SubmitterPods), in.isAbandoned)
}

// stopBy returns the end of a stopped pod's grace period, or nil.
func stopBy(pod *corev1.Pod) *metav1.Time {
	moment, _ := time.Parse(time.RFC3339, pod.Annotations[annotationStopBy]) // Zero, and so nil, on an error.
	return raystatus.Time(moment)
}

// planAbandonedPods keeps abandoned pods from holding quota, and from blocking a foreground deletion
// of the job's cluster or submitter, and so of the job.
func (in *inputs) planAbandonedPods() (s step) {
	for _, pod := range in.abandoned {
		if pod.DeletionTimestamp == nil && in.goesWithSubmitter(pod) { // No kubelet would give its log.
			s.writes = append(s.writes, change.Delete(pod).Because("no kubelet has confirmed that it stopped"))
		}
	}
	for _, owner := range in.ownChildren {
		for _, pod := range raypod.OwnedBy(in.abandoned, owner.GetUID()) {
			if slices.Contains(owner.GetFinalizers(), metav1.FinalizerDeleteDependents) {
				s.writes = append(s.writes, dependent.UnblockOwnerDeletion(pod)...)
			}
		}
	}
	for _, pod := range slices.Concat(in.trackedPods, in.trackedSubmitterPods) {
		s.wakeAt = change.Earliest(s.wakeAt, abandonedAt(pod))
	}
	return s
}

// recordAbandonedPods notes in the last attempt which of its pods may still run, and returns the event for that.
func (in *inputs) recordAbandonedPods(attempt *rayv1.JobAttempt) []change.Event {
	if attempt == nil || attempt.RayClusterName != in.draft.RayClusterName { // KubeRay ended it, and kept no record.
		attempt = &rayv1.JobAttempt{StartTime: in.draft.StartTime}
	}
	var names []string
	for _, pod := range in.abandoned {
		// The submitters of all attempts have the same labels.
		earlier := cmp.Or(stopBy(pod), pod.DeletionTimestamp).Before(attempt.StartTime)
		if !earlier && unfinished(pod) && len(names) < maxAbandonedPods {
			attempt.AbandonedPods = append(attempt.AbandonedPods,
				rayv1.AbandonedPod{Name: pod.Name, Node: pod.Spec.NodeName})
			names = append(names, pod.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []change.Event{change.Warning("Delete", rayv1.ReasonPodsAbandoned,
		"No kubelet has confirmed the end of %s within a minute past the grace period; going on without that",
		strings.Join(names, ", "))}
}
