package plan

import (
	"maps"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// kubeRayHashPrefix, with the hash from a head of KubeRay's, stands in for the template hash of that
// head's outdated workers. They then stay outdated when the head goes.
const kubeRayHashPrefix = "kuberay:"

// revision says which pods are outdated. It works a hash out only when that is needed.
type revision struct {
	// groups is nil if nothing can be outdated.
	groups map[string]groupRevision
	// kubeRayHash returns the hash that KubeRay would give the spec.
	kubeRayHash func() string
	// headKubeRayHash is the hash that KubeRay left on the head, unless the head has ours.
	headKubeRayHash string
	// unhashedAreOutdated is for a rollout. KubeRay stores its hash only on the head, so without that
	// head, workers with no hash count as outdated.
	unhashedAreOutdated bool
}

type groupRevision struct {
	hash   func() string
	drains bool
}

// newRevision finds nothing outdated in a cluster that has no strategy and was never edited.
func newRevision(cluster *rayv1.RayCluster, head *corev1.Pod) *revision {
	r, spec, strategy := &revision{}, &cluster.Spec, rayspec.UpgradeType(&cluster.Spec)
	if cluster.Generation == 1 && strategy == rayv1.RayClusterUpgradeNone {
		return r
	}
	r.groups = map[string]groupRevision{}
	r.kubeRayHash = sync.OnceValue(func() string { return rayspec.RecreateHash(spec) })
	for _, group := range rayspec.Groups(spec) {
		hash := sync.OnceValue(func() string { return rayspec.TemplateHash(spec, group) })
		r.groups[group.Name] = groupRevision{hash: hash, drains: group.DrainSeconds > 0}
	}
	switch {
	case head == nil || hashOf(head) != "":
		r.unhashedAreOutdated = strategy == rayv1.RayClusterRollingUpdate
	case head.Annotations[rayv1.AnnotationKubeRayVersion] == rayv1.KubeRayVersion: // Each release hashes its own way.
		r.headKubeRayHash = head.Annotations[rayv1.AnnotationRecreateHash]
	}
	return r
}

func hashOf(pod *corev1.Pod) string { return pod.Annotations[rayv1.AnnotationTemplateHash] }

// wantedHash returns the hash that a pod would get now. It is empty if its group has left the spec.
func (r *revision) wantedHash(pod *corev1.Pod) string {
	if group, exists := r.groups[pod.Labels[rayv1.LabelGroup]]; exists {
		return group.hash()
	}
	return ""
}

// outdated reports whether a pod was made from an earlier spec. KubeRay left one hash for the whole
// cluster, so its pods are all outdated or all up to date.
func (r *revision) outdated(pod *corev1.Pod) bool {
	return r.groups != nil && (r.outdatedByAnnotations(pod) || (hashOf(pod) == "" && r.unhashedOutdated()))
}

func (r *revision) unhashedOutdated() bool {
	return r.unhashedAreOutdated || (r.headKubeRayHash != "" && r.headKubeRayHash != r.kubeRayHash())
}

// outdatedByAnnotations reports whether a pod shows by itself that it is outdated, whatever the head says.
func (r *revision) outdatedByAnnotations(pod *corev1.Pod) bool {
	stored := hashOf(pod)
	if rayspec.IsTemplateHash(stored) {
		wanted := r.wantedHash(pod)
		return wanted != "" && stored != wanted
	}
	if hash, found := strings.CutPrefix(stored, kubeRayHashPrefix); found && hash != r.kubeRayHash() {
		return true
	}
	// KubeRay's hash does not cover the drain.
	return r.groups[pod.Labels[rayv1.LabelGroup]].drains && !hasDrainTimeout(pod)
}

func (in *inputs) activeAndOutdated(pod *corev1.Pod) bool {
	return active(pod) && in.revision.outdated(pod)
}

// planHashAnnotations gives up-to-date pods the hash that this release computes. It also keeps
// KubeRay's hash on the head current, so that going back to KubeRay restarts nothing.
func (in *inputs) planHashAnnotations() step {
	const why = "noted the hash of their template"
	var writes []change.Write
	r, head := in.revision, in.pods.head
	for _, pod := range in.pods.workers {
		if hash := r.hashToRecord(pod); hash != hashOf(pod) && len(writes) < in.batchLimit() {
			writes = append(writes, annotate(pod, map[string]string{rayv1.AnnotationTemplateHash: hash}))
		}
	}
	// The head comes last, as the workers that have no hash yet depend on the one that KubeRay left there.
	if len(writes) > 0 || head == nil || terminating(head) || r.outdated(head) {
		return writeBatch(clusterScope, why, writes...)
	}
	annotations := map[string]string{
		rayv1.AnnotationTemplateHash:   r.wantedHash(head),
		rayv1.AnnotationRecreateHash:   r.kubeRayHash(),
		rayv1.AnnotationKubeRayVersion: rayv1.KubeRayVersion,
	}
	if in.rolls() {
		annotations[rayv1.AnnotationJoinSettings] = rayspec.JoinSettings(in.cluster)
	}
	if write := annotate(head, annotations); !maps.Equal(write.Object.GetAnnotations(), head.Annotations) {
		return writeBatch(clusterScope, why, write)
	}
	return step{}
}

// hashToRecord returns the hash that a worker is to have, which may be the one that it has.
func (r *revision) hashToRecord(pod *corev1.Pod) string {
	switch wanted := r.wantedHash(pod); {
	case wanted == "" || terminating(pod):
	case !r.outdated(pod):
		return wanted
	case hashOf(pod) == "" && r.headKubeRayHash != "":
		return kubeRayHashPrefix + r.headKubeRayHash
	}
	return hashOf(pod)
}

// annotate returns the write after which a pod has these annotations. It shares the rest with the pod.
func annotate(pod *corev1.Pod, annotations map[string]string) change.Write {
	annotated := *pod
	annotated.Annotations = labels.Merge(pod.Annotations, annotations)
	return change.UpdateUnlocked(pod, &annotated)
}
