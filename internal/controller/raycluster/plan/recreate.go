package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// recreateMark is a template hash that no spec has. It keeps a head outdated, whatever the spec becomes.
const recreateMark = "v1:recreate"

const whyRecreate = "the spec has changed, and upgradeStrategy is Recreate"

// planRecreation follows upgradeStrategy Recreate, and reports whether pods are being replaced.
//
// The head goes only once all its workers have, so no revert or lost write can leave a worker without
// it. Outdated pods are the only record that the others must go, so one stays until the head is marked.
func (p *planner) planRecreation() (underWay bool) {
	if rayspec.UpgradeType(&p.cluster.Spec) != rayv1.RayClusterRecreate {
		return false
	}
	var outdated, current []*corev1.Pod
	head := p.pods.head()
	for _, pod := range staying(p.pods.all) {
		switch {
		case pod == head:
		case p.revision.showsItsAge(pod):
			outdated = append(outdated, pod)
		default:
			current = append(current, pod)
		}
	}
	headStays := head != nil && !terminating(head)
	headOutdated := headStays && p.revision.outdated(head)
	if len(outdated) == 0 && !headOutdated {
		p.stamp()
		return false
	}

	switch {
	case len(current) > 0:
		p.deletePods(wholeCluster, whyRecreate, current)
	case len(outdated) == 0:
		p.deletePods(wholeCluster, whyRecreate, []*corev1.Pod{head})
	case headOutdated || !headStays:
		p.deletePods(wholeCluster, whyRecreate, outdated)
	case len(outdated) > 1:
		p.deletePods(wholeCluster, whyRecreate, outdated[1:])
	default:
		marked := head.DeepCopy()
		metav1.SetMetaDataAnnotation(&marked.ObjectMeta, rayv1.AnnotationTemplateHash, recreateMark)
		p.addBatch(wholeCluster, whyRecreate, []change.Write{change.Patch(head, marked).Because(whyRecreate)})
	}
	if headOutdated {
		outdated = append(outdated, head)
	}
	// A batch starts with one write, so no pod goes for a template that the API server would refuse.
	p.batches[len(p.batches)-1].writes[0].Successors = p.models(outdated)
	p.confirm = true
	p.blocker = &raystatus.Blocker{Reason: rayv1.ReasonRecreatingPods, Message: whyRecreate}
	return true
}

// models returns a new pod for each group that one of these pods is in.
func (p *planner) models(pods []*corev1.Pod) []change.Object {
	var models []change.Object
	for _, group := range rayspec.Groups(&p.cluster.Spec) {
		if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Labels[rayv1.LabelGroup] == group.Name }) {
			models = append(models, manifest.Pod(p.cluster, group, p.options.Manifest))
		}
	}
	return models
}
