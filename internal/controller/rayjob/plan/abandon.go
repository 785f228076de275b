package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const maxAbandonedPods = 10

// dropAbandonedPods hides the deleted or stopped pods that have outstayed their bound, as those on a dead node
// do, so that no rule of the planner can wait for them.
func (p *planner) dropAbandonedPods() {
	p.Pods = p.dropAbandoned(p.Pods)
	p.SubmitterPods = p.dropAbandoned(p.SubmitterPods)
}

func (p *planner) dropAbandoned(pods []*corev1.Pod) []*corev1.Pod {
	kept := make([]*corev1.Pod, 0, len(pods))
	for _, pod := range pods {
		stopBy := stopBy(pod)
		switch {
		case pod.DeletionTimestamp != nil && p.reached(raypod.AbandonedAt(pod)):
		case stopBy == nil || raypod.Finished(pod) || !p.reached(raypod.UnconfirmedAt(stopBy.Time)):
			kept = append(kept, pod)
			continue
		case pod.DeletionTimestamp == nil && p.goesWithSubmitter(pod):
			p.write(change.Delete(pod).Because("its kubelet has not confirmed that it stopped")) // No kubelet would give its log, and it counts against quota.
		}
		p.abandoned = append(p.abandoned, pod)
	}
	return kept
}

// stopBy returns the end of a stopped pod's grace period, or nil.
func stopBy(pod *corev1.Pod) *metav1.Time {
	text := pod.Annotations[annotationStopBy]
	if text == "" {
		return nil
	}
	moment, _ := time.Parse(time.RFC3339, text) // Any other text gives the zero time, and so nil.
	return raystatus.Time(moment)
}

// unblockDeletion lets a foreground deletion of the job's cluster or submitter, and so of the job,
// go on without the abandoned pods.
func (p *planner) unblockDeletion() {
	var waiting []change.Object
	if p.ownsCluster() {
		waiting = append(waiting, p.Cluster)
	}
	if job := p.submitterJob(); job != nil {
		waiting = append(waiting, job)
	}
	for _, owner := range waiting {
		if !slices.Contains(owner.GetFinalizers(), metav1.FinalizerDeleteDependents) {
			continue
		}
		for _, pod := range p.abandoned {
			if metav1.IsControlledBy(pod, owner) {
				p.write(dependent.UnblockOwnerDeletion(pod)...)
			}
		}
	}
}

// recordAbandonedPods notes in the last attempt which of its pods may still run.
func (p *planner) recordAbandonedPods() {
	attempt := p.lastAttempt()
	if attempt == nil || attempt.RayClusterName != p.status.RayClusterName { // KubeRay ended it, and kept no record.
		attempt = &rayv1.JobAttempt{StartTime: p.status.StartTime}
	}
	var pods []rayv1.AbandonedPod
	var names []string
	for _, pod := range p.abandoned {
		// The submitters of all attempts have the same labels.
		earlier := cmp.Or(stopBy(pod), pod.DeletionTimestamp).Before(attempt.StartTime)
		if !earlier && !raypod.Finished(pod) && len(pods) < maxAbandonedPods {
			pods, names = append(pods, rayv1.AbandonedPod{Name: pod.Name, Node: pod.Spec.NodeName}), append(names, pod.Name)
		}
	}
	if len(pods) == 0 {
		return
	}
	attempt.AbandonedPods = pods
	p.announce(change.Warning("Delete", rayv1.ReasonPodsAbandoned,
		"No kubelet has confirmed the end of %s within a minute past the grace period; going on without that",
		strings.Join(names, ", ")))
}

// submitterFailed reports whether a condition of the submitter Job means that it has failed.
// Kubernetes adds Failed only once the last pod has gone, which on a dead node is never.
func (p *planner) submitterFailed(condition batchv1.JobCondition) bool {
	return condition.Status == corev1.ConditionTrue &&
		(condition.Type == batchv1.JobFailed || condition.Type == batchv1.JobFailureTarget && p.liveSubmitterPod() == nil)
}
