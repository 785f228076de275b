package plan

import (
	"cmp"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	// retryGracePeriod is how long a failure may last while Ray is still trying.
	retryGracePeriod = 10 * time.Second
	// startGracePeriod is how long a new cluster may be unable to start. It allows for an image or a
	// Secret that comes a little after the edit.
	startGracePeriod = 5 * time.Minute
)

// versionFailure is a sign that a new version is broken. Being slow, or short of hardware, is none.
type versionFailure struct {
	cause *raystatus.Blocker
	// gracePeriod is how long it must last for the version to be rolled back.
	gracePeriod time.Duration
	// traceback is Ray's whole message, if there is one.
	traceback string
}

// failureOf returns how the new version on a cluster is failing, or nil.
func (in *inputs) failureOf(r rollout, m member) *versionFailure {
	if !in.canRollBack(m) {
		return nil
	}
	if m.rejection != "" {
		return &versionFailure{cause: m.deployBlocker()}
	}
	if failure := m.applicationFailure(); failure != nil || m.role != rolePending || in.strategy.deadline > 0 {
		return failure
	}
	// To give up on a cluster that may yet start helps nobody, if the old one is broken too.
	if old := r.active; old.cluster == nil || old.down() && !isSuspended(&old.cluster.Spec) {
		return nil
	}
	cause := in.proxyBlocker(m)
	if in.cannotStart(m.cluster) {
		cause = stalled(rayv1.ReasonClusterStalled, m.healthBlocker())
	}
	if !cause.IsStalled(in.now) {
		return nil
	}
	return &versionFailure{cause: cause, gracePeriod: startGracePeriod}
}

// canRollBack reports whether a cluster has a new version that a failure would roll back. An upgrade
// that an earlier operator began has neither the annotation nor a list of unverified applications. It
// is rolled back only under a progress deadline, so that a takeover undoes nothing.
func (in *inputs) canRollBack(m member) bool {
	switch {
	case !in.strategy.autoRollback || m.cluster == nil:
		return false
	case m.role == rolePending:
		return in.strategy.deadline > 0 || m.cluster.Annotations[rayv1.AnnotationReplaces] != ""
	}
	return m.config.isUnverified() && (in.strategy.deadline > 0 || len(m.config.Unverified) > 0)
}

// applicationFailure leaves out, for an edit in place, what the edit has not touched or has been seen to run.
func (m member) applicationFailure() *versionFailure {
	blamed := func(name string, application ray.Application) bool {
		failed := m.inSync && application.Failed() && !application.MayRecover()
		return failed && (len(m.config.Unverified) == 0 || m.config.Unverified.explains(name, application))
	}
	summary, traceback := m.describeFirstApplication(blamed)
	if summary == "" {
		return nil
	}
	gracePeriod := retryGracePeriod
	for name, application := range m.cluster.Serve.Applications {
		if blamed(name, application) && application.FailedForGood() {
			gracePeriod = 0
		}
	}
	return &versionFailure{raystatus.Stalled(rayv1.ReasonDeployFailed, "%s", summary), gracePeriod, traceback}
}

// failingSince returns when a cluster's present failure was first seen, or the zero time if it has none.
func (in *inputs) failingSince(r rollout, m member) time.Time {
	switch {
	case in.failureOf(r, m) != nil:
		return cmp.Or(m.config.FailingSince, in.now.UTC())
	case m.headReady() && !m.dashboardAnswers(): // Nothing new is known.
		return m.config.FailingSince
	}
	return time.Time{}
}

// rollbackAt returns when a cluster's failure has outlasted its grace period, or the zero time if it has none.
func (in *inputs) rollbackAt(r rollout, m member) time.Time {
	if failure := in.failureOf(r, m); failure != nil && !m.config.FailingSince.IsZero() {
		return m.config.FailingSince.Add(failure.gracePeriod)
	}
	return time.Time{}
}

func (in *inputs) failureHasLasted(r rollout, m member) bool {
	at := in.rollbackAt(r, m)
	return !at.IsZero() && in.passed(at)
}
