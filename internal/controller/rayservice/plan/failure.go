package plan

import (
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	// retryPatience is how long a failure may last while Ray is still trying.
	retryPatience = 10 * time.Second
	// startPatience is how long a new cluster may be unable to start. It allows for an image or a
	// Secret that comes a little after the edit.
	startPatience = 5 * time.Minute
)

// fault is a sign that a new version is broken. Being slow, or short of hardware, is none.
type fault struct {
	obstacle
	// patience is how long it must last.
	patience time.Duration
	// traceback is Ray's whole message, if there is one.
	traceback string
}

// faultOf returns what speaks against the version that is being tried on a member.
func (p *pass) faultOf(m *member) (found fault, faulty bool) {
	if !p.mayUndo(m) {
		return fault{}, false
	}
	if m.rejection != "" {
		refusal, _ := m.failure()
		return fault{obstacle: refusal}, true
	}
	if found, faulty = p.applicationFault(m); faulty || m != p.pending || p.strategy.deadline > 0 {
		return found, faulty
	}
	// To give up on a cluster that may yet start helps nobody, if the old one is broken too.
	if old := p.active; old.cluster == nil || old.down() && !isSuspended(&old.cluster.Spec) {
		return fault{}, false
	}
	if p.cannotStart(m.cluster) {
		return fault{obstacle: obstacle{rayv1.ReasonClusterStalled, m.obstacle().message}, patience: startPatience}, true
	}
	unreachable := p.proxyObstacle(m)
	return fault{obstacle: unreachable, patience: startPatience}, unreachable.reason != ""
}

// mayUndo reports whether a member has a new version that a fault would undo. What an earlier operator
// began carries neither mark, and is undone only under a deadline: a takeover undoes nothing.
func (p *pass) mayUndo(m *member) bool {
	switch {
	case !p.strategy.autoRollback || m.cluster == nil:
		return false
	case m == p.pending:
		return p.strategy.deadline > 0 || m.cluster.Annotations[rayv1.AnnotationReplaces] != ""
	}
	return m.record.onTrial() && (p.strategy.deadline > 0 || len(m.record.Untried) > 0)
}

// applicationFault leaves out, for an edit in place, what the edit has not touched or has seen run.
func (p *pass) applicationFault(m *member) (fault, bool) {
	if !m.inStep {
		return fault{}, false
	}
	found, untried := fault{patience: retryPatience}, m.record.Untried
	blamed := func(name string, application ray.Application) bool {
		failed := application.Failed() && !application.MayRecover()
		return failed && (len(untried) == 0 || untried.explains(name, application))
	}
	for name, application := range m.cluster.Serve.Applications {
		if blamed(name, application) && application.FailedForGood() {
			found.patience = 0
		}
	}
	found.reason = rayv1.ReasonDeployFailed
	found.message, found.traceback = m.firstApplication(blamed)
	return found, found.message != ""
}

// timeFault keeps in the record since when a member has had a fault. A silent dashboard changes nothing.
func (p *pass) timeFault(m *member) {
	switch _, faulty := p.faultOf(m); {
	case faulty && m.record.FailingSince.IsZero():
		m.record.FailingSince = p.now.UTC()
	case !faulty && (m.answering() || !m.headReady()):
		m.record.FailingSince = time.Time{}
	}
}

// lastingFault returns a fault that has outlasted its patience.
func (p *pass) lastingFault(m *member) (fault, bool) {
	found, faulty := p.faultOf(m)
	since := m.record.FailingSince
	return found, faulty && !since.IsZero() && p.reached(since.Add(found.patience))
}
