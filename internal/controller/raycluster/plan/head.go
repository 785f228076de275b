package plan

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// planHead keeps one head. A terminating head counts until it is abandoned, as it may still run.
func (p *planner) planHead() {
	head, group := p.pods.head(), rayspec.HeadGroup(&p.cluster.Spec)
	if head == nil {
		p.planNewHead(group)
		return
	}

	others := slices.DeleteFunc(slices.Clone(p.pods.heads), func(pod *corev1.Pod) bool { return pod == head })
	p.deletePods(theHead, "a cluster has one head", others)
	switch {
	case terminating(head):
		p.holdPods = true // New workers would join the head that is leaving.
	case p.unusable(head) && p.mayReplace(group, []*corev1.Pod{head}):
		p.deletePods(theHead, describeUnusable(head), []*corev1.Pod{head})
		p.holdPods = true
	case p.mayRenewAutoscaler(head):
		p.deletePods(theHead, autoscalerLost, []*corev1.Pod{head})
		p.holdPods = true
	}
}

func (p *planner) planNewHead(group rayspec.Group) {
	if p.headIsLostForGood() {
		p.holdPods = true
		p.blocker = &raystatus.Blocker{Reason: rayv1.ReasonHeadLost,
			Message: "the head is gone, and the annotation " + rayv1.AnnotationNoHeadRestart + " forbids a new one", Stalled: true}
	}
	if p.holdPods {
		return
	}
	head := manifest.Pod(p.cluster, group, p.options.Manifest)
	for _, obstacle := range []*raystatus.Blocker{p.sharedStorage(head), p.keysInUse(), p.nameInUse(head)} {
		if obstacle != nil {
			p.blockFor(obstacle)
			return
		}
	}
	if p.pods.otherNamed(head.Name) != nil { // An abandoned pod keeps its name.
		head.Name, head.GenerateName = "", head.Name+"-"
	}
	p.addBatch(theHead, "", []change.Write{change.Create(head)})
}

func (p *planner) headIsLostForGood() bool {
	return p.cluster.Annotations[rayv1.AnnotationNoHeadRestart] == "true" &&
		meta.IsStatusConditionTrue(p.stored.Conditions, rayv1.ConditionProvisioned)
}

// sharedStorage returns a cause if a new head would write where an earlier one may still write.
func (p *planner) sharedStorage(head *corev1.Pod) *raystatus.Blocker {
	for _, old := range p.pods.abandoned {
		if !raypod.IsHead(old) || raypod.Finished(old) {
			continue
		}
		if rayspec.RedisKeysOfHead(old).Shares(rayspec.RedisKeysOfHead(head)) {
			return waitForPod(old, rayv1.ReasonHeadTerminating, "a new head would share its keys in Redis with the old one", p.now)
		}
		if claim := writableClaim(head); claim != "" {
			return waitForPod(old, rayv1.ReasonHeadTerminating, "a new head would share the claim "+claim+" with the old one", p.now)
		}
	}
	if claim := rayspec.GcsClaimName(p.cluster); claim != "" {
		for _, old := range p.pods.strangeHeads {
			if old.Annotations[rayv1.AnnotationFaultTolerance] == "true" && old.Annotations[rayv1.AnnotationStorageNamespace] == "" {
				return waitForPod(old, "GcsVolumeInUse", "the head of an earlier cluster may still write to the claim "+claim, p.now)
			}
		}
	}
	return nil
}

func writableClaim(pod *corev1.Pod) string {
	for i := range pod.Spec.Volumes {
		if claim := pod.Spec.Volumes[i].PersistentVolumeClaim; claim != nil && !claim.ReadOnly {
			return claim.ClaimName
		}
	}
	return ""
}

// nameInUse returns a cause if the head has a fixed name, and a pod that is not abandoned holds it.
func (p *planner) nameInUse(head *corev1.Pod) *raystatus.Blocker {
	holder := p.pods.otherNamed(head.Name)
	if holder == nil || raypod.Abandoned(holder, p.now) {
		return nil
	}
	return waitForPod(holder, "PodNameCollision", "another pod has the head's name", p.now)
}

// planAbandoned tells of pods that may still run although nothing waits for them, and takes such a
// head out of its Services. Those publish unready addresses, so workers would keep trying it.
func (p *planner) planAbandoned() {
	running := slices.DeleteFunc(slices.Clone(p.pods.abandoned), raypod.Finished)
	if len(running) == 0 {
		return
	}
	p.warn(fmt.Sprintf("Pod %s was deleted, but its node %s has not confirmed its end, so it counts as gone",
		running[0].Name, running[0].Spec.NodeName))
	for _, pod := range running {
		if _, selected := pod.Labels[rayv1.LabelIdentifier]; selected && raypod.IsHead(pod) {
			unlabelled := pod.DeepCopy()
			delete(unlabelled.Labels, rayv1.LabelIdentifier)
			p.children = append(p.children, childStep{write: change.Patch(pod, unlabelled)})
		}
	}
}
