package plan

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// drainDelay passes between taking traffic from a cluster and taking its replicas. A gateway may
// report a route as accepted before all of its proxies follow it.
const drainDelay = 5 * time.Second

// capacity is the percentage of its replicas that the cluster is to run.
func (m member) capacity() int32 { return ptr.Deref(m.status.TargetCapacity, fullPercent) }

// traffic is the percentage of requests that an incremental upgrade has given the cluster.
func (m member) traffic() int32 { return ptr.Deref(m.status.TrafficRoutedPercent, 0) }

func (m member) lastMove() time.Time {
	return ptr.Deref(m.status.LastTrafficMigratedTime, metav1.Time{}).Time
}

func (m member) tookTraffic() bool { return m.traffic() > 0 || !m.lastMove().IsZero() }

func (m member) trafficMovedAt(now time.Time) member {
	m.status.LastTrafficMigratedTime = raystatus.Time(now)
	return m
}

// splitsTraffic reports whether the upgrade under way moves traffic in steps.
func (r rollout) splitsTraffic() bool {
	return r.active.named() && r.pending.status.TargetCapacity != nil
}

// splitBegun reports whether such an upgrade has taken traffic or capacity from the active cluster.
func (r rollout) splitBegun() bool {
	return r.splitsTraffic() && (r.pending.tookTraffic() || r.active.capacity() < fullPercent)
}

// weight returns the percentage of requests that a cluster is to get, under any strategy.
func (r rollout) weight(m member) int32 {
	var moved int32
	if r.splitsTraffic() {
		moved = min(max(r.pending.traffic(), 0), fullPercent)
	}
	if m.role == rolePending {
		return moved
	}
	return fullPercent - moved
}

// withPercentages returns the member with a capacity and a traffic that it starts from, either of which may be unset.
func (m member) withPercentages(capacity, traffic *int32) member {
	m.status.TargetCapacity, m.status.TrafficRoutedPercent, m.status.LastTrafficMigratedTime = capacity, traffic, nil
	return m
}

// withoutSplit returns the member with the percentages of a cluster that has no other beside it.
func (in *inputs) withoutSplit(m member) member {
	switch {
	case !in.strategy.incremental:
		return m.withPercentages(nil, nil)
	case m.role == rolePending:
		return m.withPercentages(new(fullPercent), nil)
	}
	m.status.TargetCapacity, m.status.TrafficRoutedPercent = new(fullPercent), new(fullPercent)
	return m
}

// shiftComplete reports whether one cluster has all of the traffic and capacity, and the other none.
func (in *inputs) shiftComplete(r rollout, to, from member) bool {
	hasAll := r.weight(to) == fullPercent && to.capacity() == fullPercent
	return hasAll && from.capacity() <= 0 && from.settled() && in.routingInSync(r)
}

// shiftTraffic takes one step towards a cluster, if the step is safe and due. In turn, the destination
// grows by the surge, traffic follows in steps, and the source shrinks. So no cluster has more traffic
// than capacity, and together they exceed one cluster's capacity by the surge at most.
func (in *inputs) shiftTraffic(t transition, to, from member) transition {
	r, back := t.next, to.role == roleActive
	// If the source is down, nothing is waited for. A rollback then moves traffic even to an unhealthy cluster.
	sourceDown := from.down()
	canServe := to.healthy() && len(in.Endpoints[to.backend()]) > 0 || back && (sourceDown || from.traffic() == 0)
	routed := sourceDown || in.routeApplied(r)

	safe := canServe && routed
	var due time.Time
	switch {
	case r.weight(to) < to.capacity():
		if !sourceDown {
			due = to.lastMove().Add(in.strategy.interval)
		}
		weight := min(r.weight(to)+in.strategy.step, to.capacity())
		to.status.TrafficRoutedPercent, from.status.TrafficRoutedPercent = new(weight), new(fullPercent-weight)
		to, from = to.trafficMovedAt(in.now), from.trafficMovedAt(in.now)
	case to.capacity() < fullPercent && to.capacity()+from.capacity() <= fullPercent:
		safe = from.settled() && (back || routed)
		to.status.TargetCapacity = new(min(to.capacity()+in.strategy.surge, fullPercent))
	case from.capacity() > 0:
		due = to.lastMove().Add(drainDelay)
		from.status.TargetCapacity = new(max(from.capacity()-in.strategy.surge, r.weight(from)))
	}

	switch {
	case !safe || !in.routingInSync(r):
	case in.passed(due):
		t.next = r.with(to).with(from)
	default:
		t.wakeAt = change.Earliest(t.wakeAt, due)
	}
	return t
}
