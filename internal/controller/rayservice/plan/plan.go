// Package plan decides how to run a RayService: Serve applications on a cluster that can be replaced
// without dropping a request. It is pure.
//
// The active cluster serves. During an upgrade a pending cluster starts beside it, and takes over once
// it is healthy. The status names both, and is the point of commitment. A reconcile first syncs the
// children with the status as it is stored: clusters, Serve configs, Services and the route. It then
// decides on one transition of the rollout, which it only writes into the next status. So the writes of
// a reconcile depend neither on each other nor on the status write, and any of them may be lost.
//
// To read on: applyServing is the main path, rollout.go and member.go hold its state, and transition.go
// lists the phases of a rollout with the action of each.
package plan

import (
	"cmp"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// Plan is what one reconcile is to do, in this order.
type Plan struct {
	AddFinalizer bool
	// ServeWants and ProxyWants are all that is to be polled in Ray.
	ServeWants []rayquery.ServeWant
	ProxyWants []rayquery.ProxyWant
	// Writes are independent: one that fails holds up neither the others nor the status.
	Writes []Write
	// RemoveFinalizer lets a terminating RayService go. No status is written then.
	RemoveFinalizer bool
	// WakeAt is when to reconcile again although nothing has changed, or zero for never.
	WakeAt time.Time

	in *inputs
	// status is the next status if every write succeeds.
	status *rayv1.RayServiceStatuses
	step   step
}

// Decide plans one reconcile of a RayService. It changes none of its arguments.
func Decide(service *rayv1.RayService, snapshot Snapshot, settings Settings, now time.Time) Plan {
	in := newInputs(service, snapshot, settings, now)
	status := service.Status.DeepCopy()
	status.ProgressDeadline = nil // It is kept only while the rollout goes on waiting for it.

	var s step
	switch adoptions := in.planAdoptions(); {
	case service.DeletionTimestamp != nil:
		s = in.planDeletion()
	case len(adoptions.writes) > 0:
		s = adoptions
	case service.Spec.Suspend || in.storedAsTrue(rayv1.ConditionServiceSuspending):
		s = in.applySuspension(status)
	case in.storedAsTrue(rayv1.ConditionServiceSuspended):
		in.applyResume(status)
	case in.timedOut():
		s = in.applyTimedOut(status)
	default:
		s = in.applyServing(status)
	}
	status.ObservedGeneration, status.SpecDigest = service.Generation, in.specDigest
	return Plan{
		AddFinalizer:    in.needsFinalizer(),
		ServeWants:      s.serveWants,
		ProxyWants:      s.proxyWants,
		Writes:          s.writes,
		RemoveFinalizer: in.finalized(),
		WakeAt:          change.Earliest(s.wakeAt, in.nextClusterTimeout()),
		in:              in,
		status:          status,
		step:            s,
	}
}

// AllWrites returns every write that the plan asks for, in order.
func (p Plan) AllWrites() (writes []change.Write) {
	for _, write := range p.Writes {
		writes = append(writes, write.Write)
	}
	return writes
}

// applyServing plans for a service that is neither suspended nor terminating, and updates its next status.
func (in *inputs) applyServing(status *rayv1.RayServiceStatuses) step {
	r := in.storedRollout()
	for _, m := range r.existing() {
		if err := m.cluster.Unreadable; err != nil { // Everything is built from its spec, so all stays as it is.
			return step{blocker: raystatus.Stalled(rayv1.ReasonClusterStalled, "%v", err)}
		}
	}
	// What a restore or another operator has left is put in order first, each in a reconcile of its own.
	if deadline := in.restoreDeadline(); !in.passed(deadline) {
		return step{keepStatus: true, wakeAt: deadline}
	}
	if rehash := in.planRehash(r); len(rehash.writes) > 0 {
		return rehash
	}
	if active, pending := in.restoredClusters(r); active != nil || pending != nil {
		return in.applyTransition(status, transition{next: in.withRestored(r, active, pending)}, nil)
	}
	r = in.withTarget(r)
	in.setAwaitingQuota(status)
	if in.switchedByKubeRay(r) {
		return in.applyTransition(status, in.promote(transition{next: r}), nil)
	}

	r, s := in.applyChildren(status, r)
	t := in.planTransition(r)
	progress := in.applyTransition(status, t, s.blocker)
	timeout := in.applyInitializingTimeout(status, t.next, progress.blocker)
	s.add(progress, timeout)
	s.blocker = cmp.Or(timeout.blocker, progress.blocker) // The latter has weighed the children's blocker.
	return s
}

// applyChildren brings the children in line with the stored status. It returns the rollout with what it
// has learned of each cluster's Serve. Its blocker is the first child whose name is taken.
func (in *inputs) applyChildren(status *rayv1.RayServiceStatuses, r rollout) (_ rollout, s step) {
	status.RetiringClusters, s = in.planRetirement(r)
	updates, ignored := in.planClusterUpdates(r)
	warning := in.setEditIgnored(status, r, ignored)
	s.add(in.planTargetCluster(r, status.RetiringClusters), updates, warning)
	for _, m := range r.existing() {
		var label, serve step
		label, m.joining = in.planHeadLabel(m.cluster)
		m, serve = in.planServe(r, m)
		r = r.with(m)
		s.add(label, serve)
	}
	s.add(in.planServices(r), in.planGateway(), in.planRoute(r))
	return r, s
}

// nextClusterTimeout returns when a wait for some cluster's pods runs out: for orphans to be adopted, or
// for a terminating pod to go. Many steps depend on these two waits, so their wake-up is set here, once.
func (in *inputs) nextClusterTimeout() time.Time {
	var timeouts []time.Time
	for _, cluster := range in.Clusters {
		timeouts = append(timeouts, cluster.adoptionDeadline())
		for _, pod := range cluster.Pods {
			timeouts = append(timeouts, raypod.AbandonedAt(pod))
		}
	}
	return change.NextAfter(in.now, timeouts...)
}
