package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
	"github.com/remora-ray/remora/internal/diagnose"
	"github.com/remora-ray/remora/internal/manifest"
)

// revision judges pods against the spec. It works each hash out once, and only when it is needed.
type revision struct {
	spec   *rayv1.RayClusterSpec
	groups map[string]manifest.Group
	hashes map[string]string
	// editedUnderKubeRay says that the head has only KubeRay's hash, and that of another spec.
	editedUnderKubeRay bool
}

// newRevision judges nothing outdated in a cluster that has no strategy and was never edited.
func newRevision(cluster *rayv1.RayCluster, head *corev1.Pod) *revision {
	r := &revision{spec: &cluster.Spec}
	if cluster.Generation == 1 && manifest.UpgradeType(r.spec) == rayv1.RayClusterUpgradeNone {
		return r
	}
	r.groups, r.hashes = map[string]manifest.Group{}, map[string]string{}
	for _, group := range manifest.Groups(r.spec) {
		r.groups[group.Name] = group
	}
	// Another release's hash says nothing.
	if head != nil && head.Annotations[rayv1.AnnotationTemplateHash] == "" && head.Annotations[rayv1.AnnotationKubeRayVersion] == rayv1.KubeRayVersion {
		stored := head.Annotations[rayv1.AnnotationRecreateHash]
		r.editedUnderKubeRay = stored != "" && stored != manifest.RecreateHash(r.spec)
	}
	return r
}

// hashFor returns the hash that a pod would get now. It is empty if its group has left the spec.
func (r *revision) hashFor(pod *corev1.Pod) string {
	group, exists := r.groups[pod.Labels[rayv1.LabelGroup]]
	if exists && r.hashes[group.Name] == "" {
		r.hashes[group.Name] = manifest.TemplateHash(r.spec, group)
	}
	return r.hashes[group.Name]
}

// outdated reports whether a pod was made from an earlier spec. KubeRay left one hash for the whole
// cluster, so its pods are judged all alike.
func (r *revision) outdated(pod *corev1.Pod) bool {
	stored := pod.Annotations[rayv1.AnnotationTemplateHash]
	if !manifest.IsTemplateHash(stored) {
		return stored == "" && r.editedUnderKubeRay
	}
	wanted := r.hashFor(pod)
	return wanted != "" && stored != wanted
}

// stamp gives up-to-date pods the hash of today's recipe. It also keeps KubeRay's hash on the head
// current, so that going back to KubeRay restarts nothing.
func (p *plan) stamp() {
	var writes []change.Write
	for _, pod := range staying(p.pods.all) {
		hash := p.revision.hashFor(pod)
		if hash == "" || len(writes) == slice || p.revision.outdated(pod) {
			continue
		}
		stamps := []string{rayv1.AnnotationTemplateHash, hash}
		if pod.Labels[rayv1.LabelNodeType] == rayv1.NodeTypeHead {
			stamps = append(stamps, p.headStamps()...)
		}
		stamped := pod
		for pair := range slices.Chunk(stamps, 2) {
			if stamped.Annotations[pair[0]] != pair[1] {
				stamped = stamped.DeepCopy()
				metav1.SetMetaDataAnnotation(&stamped.ObjectMeta, pair[0], pair[1])
			}
		}
		if stamped != pod {
			writes = append(writes, change.Patch(pod, stamped))
		}
	}
	p.addBatch(wholeCluster, "noted the hash of their template", writes)
}

func (p *plan) headStamps() []string {
	stamps := []string{rayv1.AnnotationRecreateHash, manifest.RecreateHash(&p.cluster.Spec), rayv1.AnnotationKubeRayVersion, rayv1.KubeRayVersion}
	if p.rolls() {
		return append(stamps, rayv1.AnnotationRayVersion, p.cluster.Spec.RayVersion)
	}
	return stamps
}

// stale is outdated for a pod that is to stay.
func (p *plan) stale(pod *corev1.Pod) bool { return !terminating(pod) && p.revision.outdated(pod) }

// reportOutdated says whether the spec has reached the pods, and if not, what it takes.
func (p *plan) reportOutdated(stall *diagnose.Cause) {
	status, head := &p.cluster.Status, p.pods.head()
	status.OutdatedPods, status.Head.Outdated = count(p.pods.all, p.stale), head != nil && p.stale(head)
	workers := status.OutdatedPods - count(p.pods.heads, p.stale)
	set := func(reason, format string, args ...any) {
		p.conditions().Set(rayv1.ConditionUpToDate, false, reason, fmt.Sprintf(format, args...))
	}
	switch {
	case p.suspending() || (status.OutdatedPods == 0 && !p.rolls()):
		p.conditions().Remove(rayv1.ConditionUpToDate)
	case manifest.UpgradeType(&p.cluster.Spec) == rayv1.RayClusterRecreate:
		set(rayv1.ReasonRecreatingPods, "outdated pods: %d", status.OutdatedPods)
	case !p.rolls() && workers > 0:
		set(rayv1.ReasonPodsOutdated, "an edit has not reached %d of the pods; %s", status.OutdatedPods, p.remedy())
	case stall != nil && stall.Reason == rayv1.ReasonNeedsNewHead:
		set(stall.Reason, "%s", stall.Message)
	case p.stuck(stall):
		set(rayv1.ReasonRolloutStalled, "%s", strings.TrimPrefix(stall.String(), rayv1.ReasonRolloutStalled+": "))
	case workers > 0 || len(p.rolling) > 0:
		set(rayv1.ReasonRollingUpdate, "outdated workers left: %d", workers)
	case status.Head.Outdated:
		set(rayv1.ReasonHeadOutdated, "an edit has not reached the head; %s", headRemedy(head))
	default:
		p.conditions().Set(rayv1.ConditionUpToDate, true, rayv1.ReasonAllPodsUpToDate, "")
	}
}

func (p *plan) remedy() string {
	if p.cluster.Labels[rayv1.LabelOriginatedKind] != "" {
		return "delete them to apply it"
	}
	return "delete them, or set spec.upgradeStrategy.type to RollingUpdate or Recreate"
}

func headRemedy(head *corev1.Pod) string {
	return "delete pod " + head.Name + " to apply it, which ends the jobs that run there"
}

// announceOutdated tells of each new reason of UpToDate, but not of its being true from the start.
func (p *plan) announceOutdated() []change.Event {
	was := cmp.Or(meta.FindStatusCondition(p.stored.Conditions, rayv1.ConditionUpToDate), &metav1.Condition{Reason: rayv1.ReasonAllPodsUpToDate})
	switch is := meta.FindStatusCondition(p.cluster.Status.Conditions, rayv1.ConditionUpToDate); {
	case is == nil || is.Reason == was.Reason || is.Reason == rayv1.ReasonRecreatingPods:
		return nil
	case is.Reason == rayv1.ReasonAllPodsUpToDate || is.Reason == rayv1.ReasonRollingUpdate:
		return []change.Event{change.Normal("Update", is.Reason, "%s", cmp.Or(is.Message, "all pods are up to date"))}
	default:
		return []change.Event{change.Warning("Update", is.Reason, "%s", is.Message)}
	}
}
