package plan

import (
	"cmp"
	"strings"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const (
	// firstAnswerGracePeriod keeps one slow poll, just after the operator has started, from failing a version.
	firstAnswerGracePeriod = 15 * time.Second
	// tracebackGap parts the cause from the traceback in the message of RolledBack.
	tracebackGap = "\n\n"
)

// verifyActiveConfig is rollBackIfFailed for a Serve config that has replaced a good one on the active cluster.
func (in *inputs) verifyActiveConfig(t transition) transition {
	active := t.next.active
	switch {
	case !active.isTarget && in.specErrors == nil || t.next.rolledBack || !active.config.isUnverified():
		return t
	case active.rejectedWithoutEffect():
		// Ray runs the last good config anyway, and a head that restarts must get that one again.
		return t.rollBack(&versionFailure{cause: active.deployBlocker()})
	}
	return in.rollBackIfFailed(t, active)
}

// rollBackIfFailed gives up a new version that is not healthy, once its failure has lasted or its
// progress deadline has passed. The deadline starts anew at an edit, and after any reconcile that does
// not come here. planServe has asked for the wake-up at the end of the failure's grace period.
func (in *inputs) rollBackIfFailed(t transition, m member) transition {
	if in.failureHasLasted(t.next, m) {
		return t.rollBack(in.failureOf(t.next, m))
	}
	if in.strategy.deadline == 0 || m.config.Unverified.onlyIdle() {
		return t
	}
	deadline := in.service.Status.ProgressDeadline
	if deadline == nil || in.edited {
		deadline = raystatus.Time(in.now.Add(in.strategy.deadline + time.Second - 1)) // Rounded up.
	}
	var firstAnswerBy time.Time
	if m.headReady() && m.cluster.Serve.AnsweredAt.IsZero() {
		firstAnswerBy = m.cluster.Serve.FailingSince.Add(firstAnswerGracePeriod)
	}
	waitUntil := change.NextAfter(in.now, deadline.Time, firstAnswerBy)
	if !waitUntil.IsZero() || m.notYetPolled() || m.joining {
		t.progressDeadline, t.wakeAt = deadline, change.Earliest(t.wakeAt, waitUntil)
		return t
	}
	cause := messageOf(in.trafficBlocker(t.next, m))
	if m.cluster == nil {
		cause = cmp.Or(in.service.Status.Cause, cause) // It tells why the cluster could not be created.
	}
	return t.rollBack(&versionFailure{
		cause: raystatus.Stalled(rayv1.ReasonProgressDeadlineExceeded,
			"not healthy within %s: %s", in.strategy.deadline, cause),
	})
}

// rollBack begins a rollback. Later reconciles carry it out, once the status says so.
func (t transition) rollBack(failure *versionFailure) transition {
	t.failure, t.next.rolledBack = failure, true
	t.events = append(t.events, change.Warning(actionReconcile, rayv1.ConditionRolledBack, "%s", failure.summary()))
	return t
}

// setRollbackConditions sets RollbackInProgress and RolledBack.
func setRollbackConditions(conditions raystatus.Conditions, t transition) {
	if !t.next.rolledBack || t.failure != nil {
		conditions.Remove(rayv1.ConditionRolledBack)
	}
	upgrading := t.next.active.named() && t.next.pending.isTarget
	switch {
	case t.trafficReturns:
		rolledBack := findCondition(*conditions.List, rayv1.ConditionRolledBack)
		conditions.Set(rayv1.ConditionRollbackInProgress, true,
			cmp.Or(rolledBack.Reason, rayv1.ReasonClusterSpecChanged),
			"Traffic is returning to RayCluster "+t.next.active.name())
	case upgrading, !t.next.pending.named() && conditions.Holds(rayv1.ConditionRollbackInProgress):
		conditions.Remove(rayv1.ConditionRollbackInProgress)
	}
	if t.failure != nil {
		conditions.Set(rayv1.ConditionRolledBack, true, t.failure.cause.Reason, t.failure.message())
	}
}

func (f *versionFailure) summary() string { return "rolled back: " + f.cause.Message }

// message keeps the traceback, as Ray's own copy goes with the version that failed.
func (f *versionFailure) message() string {
	room := raystatus.MaxMessage - len(f.summary()+tracebackGap)
	if room > maxCause && strings.Contains(f.traceback, "\n") {
		return f.summary() + tracebackGap + clipMiddle(f.traceback, room)
	}
	return f.summary()
}
