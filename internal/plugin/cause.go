package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/user/view"
)

// managedElsewhere names the controller that runs an object in the operator's place, if one does.
func managedElsewhere(object client.Object) string {
	var managedBy *string
	switch object := object.(type) {
	case *rayv1.RayCluster:
		managedBy = object.Spec.ManagedBy
	case *rayv1.RayJob:
		managedBy = object.Spec.ManagedBy
	case *rayv1.RayService:
		managedBy = object.Spec.ManagedBy
	}
	if !rayv1.ManagedElsewhere(managedBy) {
		return ""
	}
	return *managedBy
}

// diagnosis returns the first blocking cause and what to try. The operator's word stands if it is
// specific. But it holds back while a cluster starts, and it may be KubeRay, so pods are asked too.
func (i *inspection) diagnosis(resume string) (cause, advice string) {
	summary := view.Summarize(i.object)
	switch other := managedElsewhere(i.object); {
	case summary.State != view.StateNew:
	case other != "":
		return "it is managed by " + other + ", which has not reported on it", ""
	case time.Since(summary.Created) > operatorDue:
		return noOperator, noOperatorAdvice
	}
	if summary.Health == view.Paused && view.Suspended(i.object) {
		return summary.Cause, "`" + resume + "` starts it again."
	}
	cause = view.FullCause(i.object)
	if summary.Health.Ended() {
		return cause, view.Advice(cause)
	}

	candidates := []string{cause}
	for _, cluster := range i.clusters {
		candidates = append(candidates, cluster.Status.Cause)
		if refusal := meta.FindStatusCondition(cluster.Status.Conditions, rayv1.ConditionReplicaFailure); refusal != nil {
			candidates = append(candidates, refusal.Message)
		}
	}
	var trouble string
	for _, pod := range i.pods() {
		if found, troubled := i.podCause(pod); troubled && pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded {
			candidates = append(candidates, fmt.Sprintf("%s (pod %s)", found, pod.Name))
			trouble = cmp.Or(trouble, candidates[len(candidates)-1])
		}
	}
	for _, candidate := range candidates {
		if advice := view.Advice(candidate); advice != "" {
			return candidate, advice
		}
	}
	if summary.Health == view.Stuck {
		return cause, ""
	}
	return cmp.Or(trouble, cause), ""
}

func (i *inspection) podCause(pod *corev1.Pod) (raystatus.Blocker, bool) {
	cause, found := raypod.Pod(pod)
	if found || !raypod.SettingUp(pod) {
		return cause, found
	}
	return raypod.Events(pod, slices.DeleteFunc(slices.Clone(i.events), func(event corev1.Event) bool { return event.InvolvedObject.UID != pod.UID }))
}

// lastMemoryKill tells of the latest container that was killed for its memory, even if it runs again.
// By then no cause names it, although it may be why a job failed.
func (i *inspection) lastMemoryKill() (text string) {
	var latest time.Time
	for _, pod := range i.pods() {
		for _, status := range pod.Status.ContainerStatuses {
			ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
			if ended != nil && ended.Reason == "OOMKilled" && !ended.FinishedAt.Time.Before(latest) {
				latest = ended.FinishedAt.Time
				text = fmt.Sprintf("OOMKilled: container %s was killed for exceeding its memory %s ago (pod %s)", status.Name, age(&ended.FinishedAt), pod.Name)
			}
		}
	}
	return text
}
