package plan

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// phase is where a RayService stands on the way to its spec.
type phase int

const (
	phaseActiveDeleted   phase = iota // The active cluster has been deleted.
	phaseOnHold                       // rayClusterConfig.suspend is true, or the service waits for Kueue.
	phaseQuotaLost                    // The active cluster is suspended, and Kueue has admitted another.
	phaseInvalid                      // The spec is invalid, so nothing moves ahead.
	phaseStarting                     // No cluster is active yet.
	phaseSteady                       // The active cluster is all that is wanted.
	phaseOutdated                     // The spec calls for a new cluster.
	phaseRollingBack                  // The pending cluster is no longer wanted.
	phaseStrategyChanged              // The upgrade was begun in steps and is now to be done at once, or vice versa.
	phasePendingMissing               // The pending cluster has yet to be created, or has been deleted.
	phasePaused                       // The user has paused the upgrade.
	phaseUpgrading                    // The pending cluster is taking over.
)

// actions holds what is done in each phase.
var actions = map[phase]func(*inputs, transition) transition{
	phaseActiveDeleted:   (*inputs).dropDeletedActive,
	phaseOnHold:          (*inputs).hold,
	phaseQuotaLost:       (*inputs).dropActive,
	phaseInvalid:         (*inputs).onlyRollBack,
	phaseStarting:        (*inputs).startFirstCluster,
	phaseSteady:          (*inputs).keepActive,
	phaseOutdated:        (*inputs).namePending,
	phaseRollingBack:     (*inputs).returnToActive,
	phaseStrategyChanged: (*inputs).resetSplit,
	phasePendingMissing:  (*inputs).awaitPending,
	phasePaused:          (*inputs).pauseUpgrade,
	phaseUpgrading:       (*inputs).upgrade,
}

// transition is one move of the rollout. It changes the next status, and nothing else. The functions
// that make up a move each take the transition so far, and return it with their part added.
type transition struct {
	next rollout
	// failure, if set, is why a rollback begins.
	failure *versionFailure
	// trafficReturns says that a rollback is still moving traffic to the active cluster.
	trafficReturns bool
	// progressDeadline is set while a new version has until then to become healthy.
	progressDeadline *metav1.Time
	// retiring are discarded clusters that need not wait out the deletion delay.
	retiring []rayv1.RetiringCluster
	events   []change.Event
	wakeAt   time.Time
}

func (in *inputs) phase(r rollout) phase {
	switch {
	case r.active.named() && r.active.cluster == nil:
		return phaseActiveDeleted
	case in.onHold(r):
		return phaseOnHold
	case in.specErrors != nil:
		return phaseInvalid
	case in.lostQuota(r.active):
		return phaseQuotaLost
	case !r.active.named():
		return phaseStarting
	case !r.pending.named() && (r.active.isTarget || r.rolledBack):
		return phaseSteady
	case !r.pending.named():
		return phaseOutdated
	case !r.pending.isTarget:
		return phaseRollingBack
	case r.splitsTraffic() != in.strategy.incremental && !r.splitBegun():
		return phaseStrategyChanged
	case r.pending.cluster == nil:
		return phasePendingMissing
	case in.strategy.paused:
		return phasePaused
	}
	return phaseUpgrading
}

// planTransition takes the one action of the rollout's phase.
func (in *inputs) planTransition(r rollout) transition {
	if in.routeLags(r) { // Intervals count from when traffic moves, however long ago that was decided.
		r.active, r.pending = r.active.trafficMovedAt(in.now), r.pending.trafficMovedAt(in.now)
	}
	return actions[in.phase(r)](in, transition{next: r})
}

func (in *inputs) hold(t transition) transition { return t }

func (in *inputs) dropDeletedActive(t transition) transition {
	t.events = append(t.events,
		change.Warning(actionReconcile, "LostRayCluster", "The active RayCluster %s was deleted", t.next.active.name()))
	return in.dropActive(t)
}

func (in *inputs) dropActive(t transition) transition {
	t.next.active, t.next.rolledBack = member{role: roleActive}, false
	if pending := t.next.pending; pending.cluster != nil && pending.traffic() > 0 || pending.healthy() {
		return in.promote(t)
	}
	return t
}

// onlyRollBack makes no progress under an invalid spec, but still gives up a version that is failing.
func (in *inputs) onlyRollBack(t transition) transition {
	switch r := t.next; {
	case !r.active.named():
	case !r.pending.named():
		return in.verifyActiveConfig(t)
	case r.rolledBack:
		return in.returnToActive(t)
	case !in.strategy.paused && !r.pending.healthy():
		return in.rollBackIfFailed(t, r.pending)
	}
	return t
}

// startFirstCluster brings up a cluster while none is active. One that has never served is replaced by
// any edit that it does not match, whatever the strategy.
func (in *inputs) startFirstCluster(t transition) transition {
	switch pending := t.next.pending; {
	case !pending.isTarget:
		return in.namePending(in.discardPending(t))
	case pending.healthy() && pending.capacity() == fullPercent:
		return in.promote(t)
	}
	return transition{next: t.next.with(in.withoutSplit(t.next.pending))}
}

func (in *inputs) keepActive(t transition) transition {
	t.next.active = in.withoutSplit(t.next.active)
	return in.verifyActiveConfig(t)
}

// resetSplit puts everything on the active cluster, as at the beginning of an upgrade.
func (in *inputs) resetSplit(t transition) transition {
	t.next.active, t.next.pending = in.withoutSplit(t.next.active), in.withoutSplit(t.next.pending)
	if in.strategy.incremental {
		t.next.pending = t.next.pending.withPercentages(new(int32(0)), new(int32(0)))
	}
	return t
}

// awaitPending takes back any traffic of a missing cluster, which an empty successor would inherit.
func (in *inputs) awaitPending(t transition) transition {
	t = in.resetSplit(t)
	if in.strategy.paused {
		return t
	}
	return in.rollBackIfFailed(t, t.next.pending)
}

func (in *inputs) pauseUpgrade(t transition) transition {
	switch pending := t.next.pending; {
	case pending.traffic() > 0 && pending.down(): // A pause does not excuse failed requests.
		return in.rollBackIfFailed(t, pending)
	case pending.headReady() && pending.capacity() == 0: // Nobody could try out a cluster without replicas.
		return in.shiftTraffic(t, pending, t.next.active)
	}
	return t
}

func (in *inputs) upgrade(t transition) transition {
	r := t.next
	if !r.pending.healthy() || r.splitsTraffic() && !in.routeApplied(r) {
		t = in.rollBackIfFailed(t, r.pending)
	}
	switch {
	case t.failure != nil || !r.pending.headReady():
	case r.splitsTraffic() && !in.shiftComplete(r, r.pending, r.active):
		return in.shiftTraffic(t, r.pending, r.active)
	case r.pending.healthy():
		return in.promote(t)
	}
	return t
}

// returnToActive moves all traffic back to the active cluster, and then discards the pending one.
func (in *inputs) returnToActive(t transition) transition {
	r := t.next
	if r.pending.cluster != nil && r.splitBegun() && !in.shiftComplete(r, r.active, r.pending) {
		t.trafficReturns = true
		return in.verifyActiveConfig(in.shiftTraffic(t, r.active, r.pending))
	}
	t = in.discardPending(t)
	t.next.active = in.withoutSplit(r.active)
	if !r.hasTarget() && !r.rolledBack {
		return in.namePending(t)
	}
	return t
}

// namePending puts a new name in the status. The next reconcile creates the cluster.
func (in *inputs) namePending(t transition) transition {
	named := rayv1.RayServiceStatus{RayClusterName: in.service.Name + "-" + in.Suffix}
	t.next.pending = in.withoutSplit(member{role: rolePending, status: named})
	if t.next.active.named() {
		return in.resetSplit(t)
	}
	return t
}

func (in *inputs) promote(t transition) transition {
	promoted := t.next.pending
	promoted.role = roleActive
	t.next.active, t.next.pending = in.withoutSplit(promoted), member{role: rolePending}
	t.events = append(t.events,
		change.Normal(actionReconcile, "PromotedRayCluster", "RayCluster %s is now the active one", promoted.name()))
	return t
}

// discardPending gives up the pending cluster. One that has never had a request goes at once, as
// it holds resources that its successor may need.
func (in *inputs) discardPending(t transition) transition {
	if pending := t.next.pending; pending.cluster != nil && !pending.tookTraffic() && !in.takesTraffic(pending.name()) {
		t.retiring = []rayv1.RetiringCluster{{Name: pending.name(), DeleteAt: raystatus.Time(in.now)}}
	}
	t.next.pending = member{role: rolePending}
	return t
}
