package plan

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// stale is outdated for a pod that is to stay.
func (p *planner) stale(pod *corev1.Pod) bool { return !terminating(pod) && p.revision.outdated(pod) }

// reportOutdated says whether the spec has reached the pods, and if not, what it takes.
func (p *planner) reportOutdated(stall *raystatus.Blocker) {
	status, head := &p.cluster.Status, p.pods.head()
	status.OutdatedPods, status.Head.Outdated = count(p.pods.all, p.stale), head != nil && p.stale(head)
	status.RollingGroups = p.rolling
	workers := status.OutdatedPods - count(p.pods.heads, p.stale)
	set := func(reason, format string, args ...any) {
		p.conditions().Set(rayv1.ConditionUpToDate, false, reason, fmt.Sprintf(format, args...))
	}
	switch {
	case p.suspending() || (status.OutdatedPods == 0 && !p.rolls()):
		p.conditions().Remove(rayv1.ConditionUpToDate)
	case rayspec.UpgradeType(&p.cluster.Spec) == rayv1.RayClusterRecreate:
		set(rayv1.ReasonRecreatingPods, "outdated pods: %d", status.OutdatedPods)
	case !p.rolls() && workers > 0:
		set(rayv1.ReasonPodsOutdated, "an edit has not reached %d of the pods; %s", status.OutdatedPods, p.remedy())
	case stall != nil && stall.Reason == rayv1.ReasonNeedsNewHead:
		set(stall.Reason, "%s", stall.Message)
	case p.stuck(stall):
		set(rayv1.ReasonRolloutStalled, "%s", strings.TrimPrefix(stall.String(), rayv1.ReasonRolloutStalled+": "))
	case workers > 0 || len(p.rolling) > 0:
		set(rayv1.ReasonRollingUpdate, "outdated workers left: %d; draining: %d", workers, count(p.pods.all, draining))
	case status.Head.Outdated:
		set(rayv1.ReasonHeadOutdated, "an edit has not reached the head; %s", headRemedy(head))
	default:
		p.conditions().Set(rayv1.ConditionUpToDate, true, rayv1.ReasonAllPodsUpToDate, "")
	}
}

func (p *planner) remedy() string {
	if p.cluster.Labels[rayv1.LabelOriginatedKind] != "" {
		return "delete them to apply it"
	}
	return "delete them, or set spec.upgradeStrategy.type to RollingUpdate or Recreate"
}

func headRemedy(head *corev1.Pod) string {
	return "delete pod " + head.Name + " to apply it, which ends the jobs that run there"
}

// announceOutdated tells of each new reason of UpToDate, but not of its being true from the start.
func (p *planner) announceOutdated() []change.Event {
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
