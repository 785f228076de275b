package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// recreateMark is a template hash that no spec has. It keeps a head outdated, whatever the spec becomes.
const recreateMark = "v1:recreate"

const whyRecreate = "the spec has changed, and upgradeStrategy is Recreate"

func (in *inputs) recreates() bool {
	return rayspec.UpgradeType(&in.cluster.Spec) == rayv1.RayClusterRecreate
}

func (in *inputs) mustRecreate() bool {
	return in.recreates() && slices.ContainsFunc(in.pods.own, in.callsForRecreation)
}

// callsForRecreation reports whether a pod is a record that all pods must be replaced.
func (in *inputs) callsForRecreation(pod *corev1.Pod) bool {
	if pod == in.pods.head {
		return in.activeAndOutdated(pod)
	}
	return active(pod) && in.revision.outdatedByAnnotations(pod)
}

// planRecreation deletes all pods, in an order that survives a rollback and any lost write.
//
// The head goes only once all its workers have, so that no worker is left without it. Outdated pods are
// the only record that the others must go, so one of them stays until the head is marked.
func (in *inputs) planRecreation() (s step) {
	head := in.pods.head
	workers := filter(in.pods.own, func(pod *corev1.Pod) bool { return active(pod) && pod != head })
	outdated, current := filter(workers, in.callsForRecreation), without(workers, in.callsForRecreation)
	switch {
	case len(current) > 0:
		s = in.deletePods(clusterScope, whyRecreate, current...)
	case len(outdated) == 0:
		s = in.deletePods(clusterScope, whyRecreate, head)
	case head == nil || terminating(head) || in.revision.outdated(head):
		s = in.deletePods(clusterScope, whyRecreate, outdated...)
	case len(outdated) > 1:
		s = in.deletePods(clusterScope, whyRecreate, outdated[1:]...)
	default:
		mark := annotate(head, map[string]string{rayv1.AnnotationTemplateHash: recreateMark})
		s = writeBatch(clusterScope, whyRecreate, mark.Because(whyRecreate))
	}
	// A batch starts with one write, so no pod goes for a template that the API server would refuse.
	s.batches[0].Writes[0].Successors = in.successorsOf(filter(in.pods.own, in.callsForRecreation))
	s.confirm, s.blocker = true, raystatus.Waiting(rayv1.ReasonRecreatingPods, whyRecreate)
	return s
}

// successorsOf returns a new pod for each group that one of these pods is in.
func (in *inputs) successorsOf(pods []*corev1.Pod) (successors []change.Object) {
	for _, group := range rayspec.Groups(&in.cluster.Spec) {
		if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Labels[rayv1.LabelGroup] == group.Name }) {
			successors = append(successors, in.newPod(group))
		}
	}
	return successors
}
