package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// inheritedRecipe, with the hash on a head of KubeRay's, stands in for the template hash of that
// head's outdated workers. They then stay outdated when the head goes.
const inheritedRecipe = "kuberay:"

// revision judges pods against the spec. It works each hash out once, and only when it is needed.
type revision struct {
	spec        *rayv1.RayClusterSpec
	groups      map[string]rayspec.Group
	hashes      map[string]string
	kubeRayHash string
	// inherited is the hash that KubeRay left on the head, unless the head has ours.
	inherited string
	// unwitnessed says that KubeRay's workers are to be rolled, as the head that could vouch for them is gone.
	unwitnessed bool
}

// newRevision judges nothing outdated in a cluster that has no strategy and was never edited.
func newRevision(cluster *rayv1.RayCluster, head *corev1.Pod) *revision {
	r, strategy := &revision{spec: &cluster.Spec}, rayspec.UpgradeType(&cluster.Spec)
	if cluster.Generation == 1 && strategy == rayv1.RayClusterUpgradeNone {
		return r
	}
	r.groups, r.hashes = map[string]rayspec.Group{}, map[string]string{}
	for _, group := range rayspec.Groups(r.spec) {
		r.groups[group.Name] = group
	}
	if head == nil || !unstamped(head) {
		r.unwitnessed = strategy == rayv1.RayClusterRollingUpdate
	} else if head.Annotations[rayv1.AnnotationKubeRayVersion] == rayv1.KubeRayVersion { // Another release's hash says nothing.
		r.inherited = head.Annotations[rayv1.AnnotationRecreateHash]
	}
	return r
}

func unstamped(pod *corev1.Pod) bool { return pod.Annotations[rayv1.AnnotationTemplateHash] == "" }

// hashFor returns the hash that a pod would get now. It is empty if its group has left the spec.
func (r *revision) hashFor(pod *corev1.Pod) string {
	group, exists := r.groups[pod.Labels[rayv1.LabelGroup]]
	if exists && r.hashes[group.Name] == "" {
		r.hashes[group.Name] = rayspec.TemplateHash(r.spec, group)
	}
	return r.hashes[group.Name]
}

func (r *revision) recreateHash() string {
	if r.kubeRayHash == "" {
		r.kubeRayHash = rayspec.RecreateHash(r.spec)
	}
	return r.kubeRayHash
}

// outdated reports whether a pod was made from an earlier spec. KubeRay left one hash for the whole
// cluster, so its pods are judged all alike.
func (r *revision) outdated(pod *corev1.Pod) bool {
	if r.groups == nil {
		return false
	}
	return r.showsItsAge(pod) || (unstamped(pod) && (r.unwitnessed || (r.inherited != "" && r.inherited != r.recreateHash())))
}

// showsItsAge reports whether a pod is outdated by its own annotations.
func (r *revision) showsItsAge(pod *corev1.Pod) bool {
	stored := pod.Annotations[rayv1.AnnotationTemplateHash]
	if rayspec.IsTemplateHash(stored) {
		wanted := r.hashFor(pod)
		return wanted != "" && stored != wanted
	}
	if hash, found := strings.CutPrefix(stored, inheritedRecipe); found && hash != r.recreateHash() {
		return true
	}
	// KubeRay's hash does not cover the drain.
	return r.groups[pod.Labels[rayv1.LabelGroup]].DrainSeconds > 0 && pod.Annotations[rayv1.AnnotationDrainTimeout] == ""
}

// stamp gives up-to-date pods the hash of today's recipe. It also keeps KubeRay's hash on the head
// current, so that going back to KubeRay restarts nothing.
func (p *planner) stamp() {
	var writes []change.Write
	add := func(pod *corev1.Pod, stamps ...string) {
		stamped := pod
		for pair := range slices.Chunk(stamps, 2) {
			if stamped.Annotations[pair[0]] != pair[1] {
				stamped = stamped.DeepCopy()
				metav1.SetMetaDataAnnotation(&stamped.ObjectMeta, pair[0], pair[1])
			}
		}
		if stamped != pod && len(writes) < p.slice() {
			writes = append(writes, change.Patch(pod, stamped))
		}
	}
	r := p.revision
	for _, pod := range staying(p.pods.all[len(p.pods.heads):]) {
		switch hash := r.hashFor(pod); {
		case hash != "" && !r.outdated(pod):
			add(pod, rayv1.AnnotationTemplateHash, hash)
		case hash != "" && unstamped(pod) && r.inherited != "":
			add(pod, rayv1.AnnotationTemplateHash, inheritedRecipe+r.inherited)
		}
	}
	// The head comes last, as it vouches for the workers that have no hash yet.
	if head := p.pods.head(); len(writes) == 0 && head != nil && !terminating(head) && !r.outdated(head) {
		stamps := []string{
			rayv1.AnnotationTemplateHash, r.hashFor(head),
			rayv1.AnnotationRecreateHash, r.recreateHash(), rayv1.AnnotationKubeRayVersion, rayv1.KubeRayVersion,
		}
		if p.rolls() {
			stamps = append(stamps, rayv1.AnnotationJoinSettings, rayspec.JoinSettings(p.cluster))
		}
		add(head, stamps...)
	}
	p.addBatch(wholeCluster, "noted the hash of their template", writes)
}
