package plan

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// setUpToDate says whether the spec has reached the pods, and if not, what that takes. It reads the
// counts in status.
func (in *inputs) setUpToDate(status *rayv1.RayClusterStatus, rollout *raystatus.Blocker) {
	conditions := in.conditions(status)
	workers := int(status.OutdatedPods) - count(in.pods.heads, in.activeAndOutdated)
	setFalse := func(reason, format string, args ...any) {
		conditions.Set(rayv1.ConditionUpToDate, false, reason, fmt.Sprintf(format, args...))
	}
	switch {
	case in.suspending() || (status.OutdatedPods == 0 && !in.rolls()):
		conditions.Remove(rayv1.ConditionUpToDate)
	case in.recreates():
		setFalse(rayv1.ReasonRecreatingPods, "outdated pods: %d", status.OutdatedPods)
	case !in.rolls() && workers > 0:
		setFalse(rayv1.ReasonPodsOutdated,
			"an edit has not reached %d of the pods; %s", status.OutdatedPods, in.remedy())
	case rollout != nil && rollout.Reason == rayv1.ReasonNeedsNewHead:
		setFalse(rollout.Reason, "%s", rollout.Message)
	case rollout.IsStalled(in.now):
		setFalse(rayv1.ReasonRolloutStalled,
			"%s", strings.TrimPrefix(rollout.String(), rayv1.ReasonRolloutStalled+": "))
	case workers > 0 || len(status.RollingGroups) > 0:
		setFalse(rayv1.ReasonRollingUpdate,
			"outdated workers left: %d; draining: %d", workers, count(in.pods.own, draining))
	case status.Head.Outdated:
		setFalse(rayv1.ReasonHeadOutdated, "an edit has not reached the head; "+
			"delete pod %s to apply it, which ends the jobs that run there", in.pods.head.Name)
	default:
		conditions.Set(rayv1.ConditionUpToDate, true, rayv1.ReasonAllPodsUpToDate, "")
	}
}

func (in *inputs) remedy() string {
	if in.cluster.Labels[rayv1.LabelOriginatedKind] != "" {
		return "delete them to apply it"
	}
	return "delete them, or set spec.upgradeStrategy.type to RollingUpdate or Recreate"
}

// upToDateEvents has an event for a new reason of UpToDate, but not for its being true from the start.
func (in *inputs) upToDateEvents(status *rayv1.RayClusterStatus) []change.Event {
	was := cmp.Or(in.storedCondition(rayv1.ConditionUpToDate), &metav1.Condition{Reason: rayv1.ReasonAllPodsUpToDate})
	switch is := meta.FindStatusCondition(status.Conditions, rayv1.ConditionUpToDate); {
	case is == nil || is.Reason == was.Reason || is.Reason == rayv1.ReasonRecreatingPods:
		return nil
	case is.Reason == rayv1.ReasonAllPodsUpToDate || is.Reason == rayv1.ReasonRollingUpdate:
		return []change.Event{change.Normal("Update", is.Reason, "%s", cmp.Or(is.Message, "all pods are up to date"))}
	default:
		return []change.Event{change.Warning("Update", is.Reason, "%s", is.Message)}
	}
}
