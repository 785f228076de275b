package plan

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// maxCause keeps a row of kubectl get readable. The conditions have the whole text.
const maxCause = 256

// Report returns the status that follows from the plan, given those of its writes that failed. Its counts
// are as they were read: each write wakes the pool again.
func (p Plan) Report(failures []change.Failure) change.Report[v1alpha1.RayClusterPoolStatus] {
	in, report := p.in, change.Report[v1alpha1.RayClusterPoolStatus]{WakeAt: p.WakeAt}
	if in.pool.DeletionTimestamp != nil {
		return report
	}
	state, ready := in.state()
	if len(failures) > 0 {
		state, ready = raystatus.FromFailure(failures[0]), false
	}
	stored, status := &in.pool.Status, in.pool.Status.DeepCopy()
	status.Warm, status.Starting = count(len(in.warm)), count(len(in.starting))
	status.Claimed, status.Waiting = count(len(in.claimed)), count(in.waiting)
	status.UnusedSince, status.ObservedGeneration = in.unusedSince(), in.pool.Generation
	status.Cause = raystatus.Clip(raystatus.Headline(state.Message), maxCause)
	conditions := raystatus.Conditions{List: &status.Conditions, Generation: in.pool.Generation, Now: in.now}
	conditions.Set(rayv1.ConditionReady, ready, state.Reason, state.Message)
	conditions.SetStalled(state)
	if equality.Semantic.DeepEqual(status, stored) {
		return report
	}
	report.Status = status
	was := cmp.Or(meta.FindStatusCondition(stored.Conditions, rayv1.ConditionReady), &metav1.Condition{})
	switch wasStalled := meta.IsStatusConditionTrue(stored.Conditions, rayv1.ConditionStalled); {
	case was.Reason == state.Reason && wasStalled == state.Stalled:
	case state.Stalled:
		report.Events = []change.Event{change.Warning("Stock", state.Reason, "%s", state.Message)}
	case state.Reason == v1alpha1.ReasonIdle:
		report.Events = []change.Event{change.Normal("Stock", state.Reason, "%s", state.Message)}
	}
	return report
}

func count(n int) int32 { return int32(n) } //nolint:gosec // No API server holds 2^31 objects.

// state says where the pool stands. It is ready while no cluster has yet to start.
func (in *inputs) state() (_ *raystatus.Blocker, ready bool) {
	short := len(in.warm) < in.wantedWarm()+in.waiting
	switch stalled := in.stalled(); {
	case in.specBlocker != nil:
		return in.specBlocker, false
	case len(stalled) > 0:
		condition := trueCondition(stalled[0], rayv1.ConditionStalled)
		return raystatus.Stalled(condition.Reason, "%s", causeOf(stalled[0], condition.Message)), false
	case len(in.starting) > 0:
		return raystatus.Waiting(v1alpha1.ReasonClustersStarting, "%s", causeOf(in.starting[0], "starting")), false
	case short && len(in.warm)+len(in.claimed) >= in.limit():
		return raystatus.Waiting(v1alpha1.ReasonFull,
			"the pool is at its limit of %d, of which jobs hold %d", in.limit(), len(in.claimed)), true
	case short:
		return raystatus.Waiting(v1alpha1.ReasonClustersStarting, "a cluster is about to start"), false
	case in.expired(in.idleAt()) && in.pool.Spec.Warm > 0:
		return raystatus.Waiting(v1alpha1.ReasonIdle, "no job has used the pool for %d s, so it keeps no cluster "+
			"warm until the next", *in.pool.Spec.IdleTimeoutSeconds), true
	default:
		return &raystatus.Blocker{Reason: v1alpha1.ReasonStocked}, true
	}
}

func causeOf(cluster *rayv1.RayCluster, otherwise string) string {
	return "cluster " + cluster.Name + ": " + cmp.Or(cluster.Status.Cause, otherwise)
}
