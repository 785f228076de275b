package plan

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// tracebackGap parts the cause from the traceback in the message of RolledBack.
const tracebackGap = "\n\n"

// rolledBack reports whether the spec has been given up. chooseTarget ends that at the next edit.
func (p *pass) rolledBack() bool { return p.conditions().Holds(rayv1.ConditionRolledBack) }

// judgeConfig watches over a Serve config that has replaced a proven one on the active cluster.
func (p *pass) judgeConfig() {
	switch m := p.active; {
	case m != p.target && p.invalid == nil || p.rolledBack() || !m.record.onTrial():
	case m.refusedOutright():
		// Ray runs the proven config anyway, and a head that restarts must get that one again.
		failure, _ := m.failure()
		p.rollBack(fault{obstacle: failure})
	default:
		p.judge(m)
	}
}

// judge reports whether it has given up a new version that is not healthy, for a fault or for being late.
// The deadline's clock stops in any pass that does not call it, and starts anew at an edit.
func (p *pass) judge(m *member) (givenUp bool) {
	if found, lasts := p.lastingFault(m); lasts {
		p.rollBack(found)
		return true
	}
	if p.strategy.deadline == 0 || m.record.Untried.onlyIdle() {
		return false
	}
	due := p.service.Status.ProgressDeadline
	if due == nil || p.edited {
		due = new(metav1.NewTime(p.now.Add(p.strategy.deadline + time.Second - 1)).Rfc3339Copy())
	}
	if !p.reached(due.Time) || m.unheard() || m.joining || p.barelyAsked(m) {
		p.status.ProgressDeadline = due
		return false
	}
	cause := p.obstacleOf(m).message
	if m.cluster == nil && p.service.Status.Cause != "" {
		cause = p.service.Status.Cause // It tells why the cluster could not be created.
	}
	cause = fmt.Sprintf("not healthy within %s: %s", p.strategy.deadline, cause)
	p.rollBack(fault{obstacle: obstacle{rayv1.ReasonProgressDeadlineExceeded, cause}})
	return true
}

// barelyAsked keeps one slow read, just after the operator has started, from condemning a version.
func (p *pass) barelyAsked(m *member) bool {
	const patience = 15 * time.Second
	return m.headReady() && m.cluster.Serve.AnsweredAt.IsZero() && !p.reached(m.cluster.Serve.FailingSince.Add(patience))
}

// hold makes no progress under an invalid spec, but still gives up a version that is failing.
func (p *pass) hold() {
	switch {
	case !p.active.named():
	case !p.pending.named():
		p.judgeConfig()
	case p.rolledBack():
		p.revert()
	case !p.strategy.paused && !p.pending.healthy():
		p.judge(p.pending)
	}
}

// rollBack keeps the traceback, as Ray's own copy goes with the version that failed.
func (p *pass) rollBack(cause fault) {
	message := "rolled back: " + cause.message
	p.emit(change.Warning(actionReconcile, rayv1.ConditionRolledBack, "%s", message))
	room := raystatus.MaxMessage - len(message+tracebackGap)
	if room > maxCause && strings.Contains(cause.traceback, "\n") {
		message += tracebackGap + clipMiddle(cause.traceback, room)
	}
	p.conditions().Set(rayv1.ConditionRolledBack, true, cause.reason, message)
}
