package cluster

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
	"github.com/remora-ray/remora/internal/diagnose"
	"github.com/remora-ray/remora/internal/manifest"
)

// planPods plans the head and each group apart, so that one group's trouble holds up no other.
func (p *plan) planPods() {
	p.chooseIssuer()
	p.planHead()
	if p.rolls() {
		p.stamp()
	}

	removed := maps.Clone(p.pods.workers)
	for i := range p.cluster.Spec.WorkerGroupSpecs {
		group := &p.cluster.Spec.WorkerGroupSpecs[i]
		p.planGroup(group)
		delete(removed, group.GroupName)
	}
	for _, name := range slices.Sorted(maps.Keys(removed)) {
		p.deletePods(workersOf(name), "the group is no longer in the spec", removed[name])
	}
}

// planHead makes a head only when none exists, not even a terminating one: that may still be running.
func (p *plan) planHead() {
	head, group := p.pods.head(), manifest.HeadGroup(&p.cluster.Spec)
	if head == nil {
		if p.headIsLostForGood() {
			p.holdPods = true
			p.blocker = &diagnose.Cause{Reason: rayv1.ReasonHeadLost,
				Message: "the head is gone, and the annotation " + rayv1.AnnotationNoHeadRestart + " forbids a new one"}
		}
		if !p.holdPods {
			p.addBatch(theHead, "", []change.Write{change.Create(manifest.Pod(p.cluster, group, p.options.Manifest))})
		}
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

func (p *plan) headIsLostForGood() bool {
	return p.cluster.Annotations[rayv1.AnnotationNoHeadRestart] == "true" && meta.IsStatusConditionTrue(p.stored.Conditions, rayv1.ConditionProvisioned)
}

// unusable reports whether Ray will never run in a pod again, or at all.
func (p *plan) unusable(pod *corev1.Pod) bool {
	return dead(pod) || p.certificateWillNotCome(pod)
}

func describeUnusable(pod *corev1.Pod) string {
	if cause, found := diagnose.Pod(pod); found {
		return cause.String()
	}
	return "Ray does not run there"
}
