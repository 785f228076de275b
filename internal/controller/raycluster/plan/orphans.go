package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// planOrphans adopts or deletes the pods that were made for a cluster of this name and have no
// owner, as after a restore. Until that is done, the cluster cannot count its pods.
func (p *planner) planOrphans() {
	orphans := p.pods.orphans
	if len(orphans) == 0 {
		return
	}
	isCopy := p.pods.head() == nil && p.cluster.Status.StorageNamespace != "" && p.originalExists()
	if isCopy {
		p.cluster.Status.StorageNamespace = "" // The original keeps the keys that are named after it.
	}
	switch {
	case p.keysUnrecorded():
	case p.suspending():
		p.deletePods(wholeCluster, "the cluster is suspended", orphans)
	case slices.ContainsFunc(orphans, manifest.HasCertificate):
		p.deletePods(wholeCluster, "they have no owner, and their certificates are from another CA", orphans)
	case isCopy, p.pods.head() == nil && (len(p.seen.keyUsers.heads) > 0 || p.claimant() != nil):
		p.deletePods(wholeCluster, "they have no owner, and another cluster uses their keys in Redis", orphans)
	case p.pods.head() == nil:
		p.adoptAll(orphans)
	default:
		p.adoptMissing(orphans)
	}
	// Under --cascade=orphan, the cache may show pods without an owner before it shows the deletion.
	p.settlingOrphans, p.confirm = true, true
	p.blocker = cmp.Or(p.blocker, &raystatus.Blocker{
		Reason: rayv1.ReasonAdoptingPods, Message: "some pods have lost their owner, as in a restore",
	})
}

// originalExists reports whether the keys have another user than a restored head that has been deleted here.
func (p *planner) originalExists() bool {
	others := func(head *corev1.Pod) bool { return head.Namespace != p.cluster.Namespace || !terminating(head) }
	return len(p.seen.keyUsers.clusters) > 0 || slices.ContainsFunc(p.seen.keyUsers.heads, others)
}

// adoptAll takes the head last, since a cluster with a head takes only the workers that it lacks.
func (p *planner) adoptAll(orphans []*corev1.Pod) {
	workers := slices.DeleteFunc(slices.Clone(orphans), raypod.IsHead)
	if len(workers) == 0 {
		p.adopt(orphans[0])
	}
	for _, pod := range workers[:min(len(workers), p.slice())] {
		p.adopt(pod)
	}
}

// adoptMissing deletes the pods that were restored after the cluster had replaced them.
func (p *planner) adoptMissing(orphans []*corev1.Pod) {
	missing := map[string]int64{}
	for i := range p.cluster.Spec.WorkerGroupSpecs {
		group := &p.cluster.Spec.WorkerGroupSpecs[i]
		have := len(staying(p.pods.workers[group.GroupName]))
		missing[group.GroupName] = rayspec.Replicas(group)*rayspec.Hosts(group) - int64(have)
	}
	var surplus []*corev1.Pod
	for _, pod := range orphans[:min(len(orphans), p.slice())] {
		if group := pod.Labels[rayv1.LabelGroup]; missing[group] > 0 && !raypod.IsHead(pod) {
			missing[group]--
			p.adopt(pod)
		} else {
			surplus = append(surplus, pod)
		}
	}
	why := "they have no owner, and have been replaced"
	if head := first(surplus, raypod.IsHead); head != nil {
		if keys := rayspec.RedisKeysOfHead(head).StorageNamespace; keys != "" && keys != rayspec.StorageNamespace(p.cluster) {
			why += "; Redis may still hold the keys of storage namespace " + keys
		}
	}
	p.deletePods(wholeCluster, why, surplus)
}

func (p *planner) adopt(pod *corev1.Pod) {
	adopted := pod.DeepCopy()
	adopted.OwnerReferences = manifest.ControlledBy(rayv1.KindRayCluster, p.cluster)
	if raypod.IsHead(pod) {
		adopted.Labels[rayv1.LabelClusterUID] = string(p.cluster.UID)
	}
	p.children = append(p.children, childStep{write: change.Update(pod, adopted)})
}

// planEarlierCA adopts a CA that is named after an earlier UID, so that it goes with the cluster.
func (p *planner) planEarlierCA(child change.Object) {
	if secret, ok := child.(*corev1.Secret); ok && manifest.IsOrphanedCA(secret, p.cluster) {
		adopted := secret.DeepCopy()
		adopted.OwnerReferences = manifest.ControlledBy(rayv1.KindRayCluster, p.cluster)
		p.children = append(p.children, childStep{write: change.Update(secret, adopted)})
	}
}
