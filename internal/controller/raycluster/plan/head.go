package plan

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// planExistingHead keeps one head. A terminating head counts until it is abandoned, as it may still run.
func (in *inputs) planExistingHead() step {
	others := without(in.pods.heads, func(pod *corev1.Pod) bool { return pod == in.pods.head })
	return combine(in.deletePods(headScope, "a cluster has one head", others...), in.planHeadReplacement(in.pods.head))
}

func (in *inputs) planHeadReplacement(head *corev1.Pod) step {
	leaving := step{holdsPods: true} // New workers would join the head that is leaving.
	if terminating(head) {
		return leaving
	}
	if in.unusable(head) {
		replace, backoff := in.planBackoff(rayspec.HeadGroup(&in.cluster.Spec), head)
		if !replace {
			return backoff
		}
		return combine(backoff, leaving, in.deletePods(headScope, whyUnusable(head), head))
	}
	if in.mayRenewAutoscaler(head) {
		return combine(leaving, in.deletePods(headScope, autoscalerLost, head))
	}
	return step{}
}

func (in *inputs) planNewHead() step {
	head := in.newPod(rayspec.HeadGroup(&in.cluster.Spec))
	if blocker := cmp.Or(in.sharedStorageBlocker(head), in.keysBlocker()); blocker != nil {
		return in.holdPodsFor(blocker)
	}
	if holder := in.pods.nameHolder(head.Name); holder != nil {
		if !raypod.Abandoned(holder, in.now) {
			return in.holdPodsFor(
				in.waitForPod(holder, rayv1.ReasonPodNameCollision, "another pod has the head's name"))
		}
		head.Name, head.GenerateName = "", head.Name+"-" // An abandoned pod keeps its name.
	}
	return writeBatch(headScope, "", change.Create(head))
}

func (in *inputs) forbidsNewHead() bool {
	return in.cluster.Annotations[rayv1.AnnotationNoHeadRestart] == "true"
}

// headIsLost reports whether a cluster without a head has had the only one that it may have.
func (in *inputs) headIsLost() bool {
	return in.forbidsNewHead() && in.storedAsTrue(rayv1.ConditionProvisioned)
}

// sharedStorageBlocker is nil unless a new head would write where an earlier one may still write.
func (in *inputs) sharedStorageBlocker(head *corev1.Pod) *raystatus.Blocker {
	for _, old := range filter(in.pods.abandoned, unfinishedHead) {
		shared := writableClaim(head)
		if rayspec.RedisKeysOfHead(old).Shares(rayspec.RedisKeysOfHead(head)) {
			shared = "its keys in Redis"
		}
		if shared != "" {
			return in.waitForPod(old, rayv1.ReasonHeadTerminating, "a new head would share "+shared+" with the old one")
		}
	}
	old, claim := first(in.pods.foreignHeads, keepsStateOnVolume), rayspec.GcsClaimName(in.cluster)
	if old != nil && claim != "" {
		return in.waitForPod(old, "GcsVolumeInUse",
			"the head of an earlier cluster may still write to the claim "+claim)
	}
	return nil
}

func keepsStateOnVolume(head *corev1.Pod) bool {
	return head.Annotations[rayv1.AnnotationFaultTolerance] == "true" &&
		head.Annotations[rayv1.AnnotationStorageNamespace] == ""
}

// writableClaim describes the first volume claim that a new pod may write to, if it has one.
func writableClaim(pod *corev1.Pod) string {
	for i := range pod.Spec.Volumes {
		if claim := pod.Spec.Volumes[i].PersistentVolumeClaim; claim != nil && !claim.ReadOnly {
			return "the claim " + claim.ClaimName
		}
	}
	return ""
}

// mayStillRun reports whether a pod is worth waiting for.
func (in *inputs) mayStillRun(pod *corev1.Pod) bool {
	return !raypod.Finished(pod) && !raypod.Abandoned(pod, in.now)
}
