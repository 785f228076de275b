package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
	"github.com/remora-ray/remora/internal/diagnose"
	"github.com/remora-ray/remora/internal/manifest"
)

// planRecreation follows upgradeStrategy Recreate, and reports whether pods are being replaced.
func (p *plan) planRecreation() (underWay bool) {
	if manifest.UpgradeType(&p.cluster.Spec) != rayv1.RayClusterRecreate {
		return false
	}
	// The outdated pods go last, as they are the only record that the others must go too. The head
	// goes with them: were the edit reverted once it had gone, nothing would remove its workers.
	var outdated, first, last []*corev1.Pod
	head := p.pods.head()
	for _, pod := range staying(p.pods.all) {
		old := p.revision.showsItsAge(pod) || (pod == head && p.revision.outdated(pod))
		if old {
			outdated = append(outdated, pod)
		}
		if (old || pod == head) && len(last) < smallestSlice {
			last = append(last, pod)
		} else {
			first = append(first, pod)
		}
	}
	if len(outdated) == 0 {
		p.stamp()
		return false
	}

	const why = "the spec has changed, and upgradeStrategy is Recreate"
	if len(first) == 0 {
		first = last
	}
	p.deletePods(wholeCluster, why, first)
	// A batch starts with one write, so no pod goes for a template that the API server would refuse.
	p.batches[len(p.batches)-1].writes[0].Successors = p.models(outdated)
	p.blocker = &diagnose.Cause{Reason: rayv1.ReasonRecreatingPods, Message: why, StuckAt: never}
	return true
}

// models returns a new pod for each group that one of these pods is in.
func (p *plan) models(pods []*corev1.Pod) []change.Object {
	var models []change.Object
	for _, group := range manifest.Groups(&p.cluster.Spec) {
		if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Labels[rayv1.LabelGroup] == group.Name }) {
			models = append(models, manifest.Pod(p.cluster, group, p.options.Manifest))
		}
	}
	return models
}
