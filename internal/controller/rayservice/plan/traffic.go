package plan

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// drainTime passes between taking traffic from a cluster and taking its replicas. A gateway may
// report a route as accepted before all of its proxies follow it.
const drainTime = 5 * time.Second

func (m *member) tookTraffic() bool { return m.traffic() > 0 || !m.lastMove().IsZero() }

// stepwise reports whether the upgrade under way moves traffic in steps.
func (p *pass) stepwise() bool { return p.active.named() && p.pending.slot.TargetCapacity != nil }

// midway reports whether such an upgrade has taken anything from the active cluster.
func (p *pass) midway() bool {
	return p.stepwise() && (p.pending.tookTraffic() || p.active.capacity() < whole)
}

// standAlone gives a cluster the shares of one that has no other beside it.
func (p *pass) standAlone(m *member) {
	switch {
	case !p.strategy.incremental:
		m.clearShares()
	case m == p.active:
		m.slot.TargetCapacity, m.slot.TrafficRoutedPercent = new(whole), new(whole)
	default:
		m.clearShares()
		m.slot.TargetCapacity = new(whole)
	}
}

func (m *member) clearShares() {
	m.slot.TargetCapacity, m.slot.TrafficRoutedPercent, m.slot.LastTrafficMigratedTime = nil, nil, nil
}

// prepareShares sets up the shares for an upgrade that is new, has lost its cluster, or has changed
// its strategy before moving anything. It reports whether the upgrade changed its kind.
func (p *pass) prepareShares() (changed bool) {
	changed = p.stepwise() != p.strategy.incremental && !p.midway()
	if changed || p.pending.cluster == nil {
		p.standAlone(p.active)
		p.pending.clearShares()
		if p.strategy.incremental {
			p.pending.slot.TargetCapacity, p.pending.slot.TrafficRoutedPercent = new(int32(0)), new(int32(0))
		}
	}
	return changed
}

// shift takes one step from one cluster to the other, and reports whether none is left. In turn, the
// receiver grows by the surge, traffic follows in steps, and the giver shrinks. So no cluster has
// more traffic than capacity, and together they exceed one cluster's capacity by the surge at most.
func (p *pass) shift(to, from *member) (done bool) {
	if !p.frontsFollow() {
		return false
	}
	// A giver that is down is not waited for. Going back, even a sick receiver is better than that.
	hurry, back := from.down(), to == p.active
	trusted := to.healthy() && len(p.Endpoints[p.backendOf(to)]) > 0 || back && (hurry || from.traffic() == 0)
	routed := hurry || p.routeApplied()

	switch {
	case p.share(to) < to.capacity():
		if trusted && routed && (hurry || p.reached(to.lastMove().Add(p.strategy.interval))) {
			p.moveTraffic(to, from, min(p.share(to)+p.strategy.step, to.capacity()))
		}
	case to.capacity() < whole && to.capacity()+from.capacity() <= whole:
		if from.settled() && (back || routed) {
			to.slot.TargetCapacity = new(min(to.capacity()+p.strategy.surge, whole))
		}
	case from.capacity() > 0:
		if trusted && routed && p.reached(to.lastMove().Add(drainTime)) {
			from.slot.TargetCapacity = new(max(from.capacity()-p.strategy.surge, p.share(from)))
		}
	default:
		return from.settled()
	}
	return false
}

// share returns the percentage of requests that a member is to get.
func (p *pass) share(m *member) int32 {
	var moved int32
	if p.stepwise() {
		moved = min(max(p.pending.traffic(), 0), whole)
	}
	if m == p.pending {
		return moved
	}
	return whole - moved
}

func (p *pass) moveTraffic(to, from *member, share int32) {
	to.slot.TrafficRoutedPercent, from.slot.TrafficRoutedPercent = new(share), new(whole-share)
	p.stampMove()
}

func (p *pass) stampMove() {
	at := metav1.NewTime(p.now).Rfc3339Copy()
	p.active.slot.LastTrafficMigratedTime, p.pending.slot.LastTrafficMigratedTime = &at, &at
}
