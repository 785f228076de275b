package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
	"github.com/remora-ray/remora/internal/diagnose"
	"github.com/remora-ray/remora/internal/manifest"
)

// planRecreation follows upgradeStrategy Recreate, and reports whether pods are being replaced.
func (p *plan) planRecreation() (underWay bool) {
	strategy := p.cluster.Spec.UpgradeStrategy
	if strategy == nil || strategy.Type == nil || *strategy.Type != rayv1.RayClusterRecreate {
		return false
	}
	hashes := p.templateHashes()
	kubeRayHash := manifest.RecreateHash(&p.cluster.Spec)
	editedUnderKubeRay := p.editedUnderKubeRay(kubeRayHash)

	var outdated, current []*corev1.Pod
	for _, pod := range staying(p.pods.all) {
		stored, wanted := pod.Annotations[rayv1.AnnotationTemplateHash], hashes[pod.Labels[rayv1.LabelGroup]]
		if (manifest.IsTemplateHash(stored) && wanted != "" && stored != wanted) || (editedUnderKubeRay && pod == p.pods.head()) {
			outdated = append(outdated, pod)
		} else {
			current = append(current, pod)
		}
	}
	if len(outdated) == 0 {
		p.stamp(current, hashes, kubeRayHash)
		return false
	}

	// The outdated pods go last. They are the only record that the others must go too.
	const why = "the spec has changed, and upgradeStrategy is Recreate"
	if len(current) == 0 {
		current = outdated
	}
	p.deletePods(wholeCluster, why, current)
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

func (p *plan) templateHashes() map[string]string {
	hashes := map[string]string{}
	for _, group := range manifest.Groups(&p.cluster.Spec) {
		hashes[group.Name] = manifest.TemplateHash(&p.cluster.Spec, group)
	}
	return hashes
}

// editedUnderKubeRay judges a head that has only KubeRay's hash. Another release's says nothing.
func (p *plan) editedUnderKubeRay(kubeRayHash string) bool {
	head := p.pods.head()
	if head == nil || head.Annotations[rayv1.AnnotationTemplateHash] != "" {
		return false
	}
	stored := head.Annotations[rayv1.AnnotationRecreateHash]
	return head.Annotations[rayv1.AnnotationKubeRayVersion] == rayv1.KubeRayVersion && stored != "" && stored != kubeRayHash
}

// stamp gives up-to-date pods the hash of today's recipe. It also keeps KubeRay's hash on the head
// current, so that going back to KubeRay restarts nothing.
func (p *plan) stamp(pods []*corev1.Pod, hashes map[string]string, kubeRayHash string) {
	var writes []change.Write
	for _, pod := range pods {
		hash, isHead := hashes[pod.Labels[rayv1.LabelGroup]], pod == p.pods.head()
		if hash == "" || len(writes) == slice ||
			(pod.Annotations[rayv1.AnnotationTemplateHash] == hash && (!isHead || pod.Annotations[rayv1.AnnotationRecreateHash] == kubeRayHash)) {
			continue
		}
		stamped := pod.DeepCopy()
		metav1.SetMetaDataAnnotation(&stamped.ObjectMeta, rayv1.AnnotationTemplateHash, hash)
		if isHead {
			stamped.Annotations[rayv1.AnnotationRecreateHash] = kubeRayHash
			stamped.Annotations[rayv1.AnnotationKubeRayVersion] = rayv1.KubeRayVersion
		}
		writes = append(writes, change.Patch(pod, stamped))
	}
	p.addBatch(wholeCluster, "noted the hash of their template", writes)
}
