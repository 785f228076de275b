package plan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

// phase is where a RayService stands on the way to its spec.
type phase int

const (
	phaseBereft     phase = iota // The active cluster has been deleted.
	phaseUnadmitted              // The active cluster is suspended, and Kueue has admitted another.
	phaseWaiting                 // The service is suspended by its rayClusterConfig, or waits for Kueue.
	phaseHeld                    // The spec is invalid, so nothing moves ahead.
	phaseStarting                // No cluster is active yet.
	phaseSteady                  // The active cluster is all that is wanted.
	phaseOutdated                // The spec calls for a new cluster.
	phaseUpgrading               // The pending cluster is to take over.
	phaseReverting               // The pending cluster is no longer wanted.
)

func (p *pass) phase() phase {
	switch {
	case p.active.named() && p.active.cluster == nil:
		return phaseBereft
	case p.held():
		return phaseWaiting
	case p.invalid == nil && p.lostQuota():
		return phaseUnadmitted
	case p.invalid != nil:
		return phaseHeld
	case !p.active.named():
		return phaseStarting
	case p.pending.named() && p.target == p.pending:
		return phaseUpgrading
	case p.pending.named():
		return phaseReverting
	case p.target == nil && !p.rolledBack():
		return phaseOutdated
	}
	return phaseSteady
}

// advance takes at most one step, by changing the next status and nothing else.
func (p *pass) advance() {
	switch p.phase() {
	case phaseBereft:
		p.emit(change.Warning(actionReconcile, "LostRayCluster", "The active RayCluster %s was deleted", p.active.name()))
		p.dropActive()
	case phaseUnadmitted:
		p.dropActive()
	case phaseWaiting:
	case phaseHeld:
		p.hold()
	case phaseStarting:
		p.start()
	case phaseSteady:
		p.standAlone(p.active)
		p.judgeConfig()
	case phaseOutdated:
		p.namePending()
	case phaseUpgrading:
		p.upgrade()
	case phaseReverting:
		p.revert()
	}
}

func (p *pass) dropActive() {
	p.conditions().Remove(rayv1.ConditionRolledBack)
	p.active = &member{}
	if p.pending.cluster != nil && p.pending.traffic() > 0 || p.pending.healthy() {
		p.promote()
	}
}

// start brings up a cluster while none is active. One that has never served is replaced by any edit
// that it does not fit, whatever the strategy.
func (p *pass) start() {
	switch {
	case p.target == nil:
		p.discardPending()
		p.namePending()
	case p.pending.healthy() && p.pending.capacity() == whole:
		p.promote()
	default:
		p.standAlone(p.pending)
	}
}

func (p *pass) upgrade() {
	p.conditions().Remove(rayv1.ConditionRollbackInProgress)
	if p.prepareShares() {
		return
	}
	healthy := p.pending.healthy()
	switch {
	case p.strategy.paused && p.pending.traffic() > 0 && p.pending.down():
		p.judge(p.pending) // A pause does not excuse failed requests.
	case p.strategy.paused:
		if p.pending.headReady() && p.pending.capacity() == 0 {
			p.shift(p.pending, p.active) // A cluster without replicas could not be tried.
		}
	case (!healthy || p.stepwise() && !p.routeApplied()) && p.judge(p.pending):
	case !p.pending.headReady():
	case p.stepwise() && p.shift(p.pending, p.active) && healthy, !p.stepwise() && healthy:
		p.promote()
	}
}

func (p *pass) revert() {
	if p.pending.cluster != nil && p.midway() && !p.shift(p.active, p.pending) {
		reason := rayv1.ReasonClusterSpecChanged
		if condition := p.condition(rayv1.ConditionRolledBack); condition != nil {
			reason = condition.Reason
		}
		p.conditions().Set(rayv1.ConditionRollbackInProgress, true, reason, "Traffic is returning to RayCluster "+p.active.name())
		p.judgeConfig()
		return
	}
	p.discardPending()
	p.standAlone(p.active)
	if p.target == nil && !p.rolledBack() {
		p.namePending()
	}
}

func (p *pass) namePending() {
	p.pending = &member{slot: rayv1.RayServiceStatus{RayClusterName: p.service.Name + "-" + p.Suffix}}
	if p.active.named() {
		p.prepareShares()
	} else {
		p.standAlone(p.pending)
	}
}

func (p *pass) promote() {
	p.emit(change.Normal(actionReconcile, "PromotedRayCluster", "RayCluster %s is now the active one", p.pending.name()))
	p.active, p.pending = p.pending, &member{}
	p.standAlone(p.active)
}

// discardPending gives up the pending cluster. One that has never had a request goes at once, as
// it holds resources that its successor may need.
func (p *pass) discardPending() {
	if m := p.pending; m.cluster != nil && !m.tookTraffic() && !p.takesTraffic(m.name()) {
		at := metav1.NewTime(p.now).Rfc3339Copy()
		p.status.RetiringClusters = append(p.status.RetiringClusters, rayv1.RetiringCluster{Name: m.name(), DeleteAt: &at})
	}
	p.pending = &member{}
}
