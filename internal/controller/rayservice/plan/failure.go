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
func (in *inputs) failureOf(r rollout, s slot) *versionFailure {
	if !in.canRollBack(s) {
		return nil
	}
	if s.rejection != "" {
		return &versionFailure{cause: s.deployBlocker()}
	}
	if failure := s.applicationFailure(); failure != nil || s.role != rolePending || in.strategy.deadline > 0 {
		return failure
	}
	// To give up on a cluster that may yet start helps nobody, if the old one is broken too.
	if old := r.active; old.cluster == nil || old.down() && !isSuspended(&old.cluster.Spec) {
		return nil
	}
	cause := in.proxyBlocker(s)
	if in.cannotStart(s.cluster) {
		cause = stalled(rayv1.ReasonClusterStalled, s.healthBlocker())
	}
	if !cause.IsStalled(in.now) {
		return nil
	}
	return &versionFailure{cause: cause, gracePeriod: startGracePeriod}
}

// canRollBack reports whether a cluster has a new version that a failure would roll back. An upgrade
// that an earlier operator began has neither the annotation nor a list of unverified applications. It
// is rolled back only under a progress deadline, so that a takeover undoes nothing.
func (in *inputs) canRollBack(s slot) bool {
	switch {
	case !in.strategy.autoRollback || s.cluster == nil:
		return false
	case s.role == rolePending:
		return in.strategy.deadline > 0 || s.cluster.Annotations[rayv1.AnnotationReplaces] != ""
	}
	return s.config.isUnverified() && (in.strategy.deadline > 0 || len(s.config.Unverified) > 0)
}

// applicationFailure leaves out, for an edit in place, what the edit has not touched or has been seen to run.
func (s slot) applicationFailure() *versionFailure {
	blamed := func(name string, application ray.Application) bool {
		failed := s.inSync && application.Failed() && !application.MayRecover()
		return failed && (len(s.config.Unverified) == 0 || s.config.Unverified.explains(name, application))
	}
	summary, traceback := s.describeFirstApplication(blamed)
	if summary == "" {
		return nil
	}
	gracePeriod := retryGracePeriod
	for name, application := range s.cluster.Serve.Applications {
		if blamed(name, application) && application.FailedForGood() {
			gracePeriod = 0
		}
	}
	return &versionFailure{raystatus.Stalled(rayv1.ReasonDeployFailed, "%s", summary), gracePeriod, traceback}
}

// failingSince returns when a cluster's present failure was first seen, or the zero time if it has none.
func (in *inputs) failingSince(r rollout, s slot) time.Time {
	switch {
	case in.failureOf(r, s) != nil:
		return cmp.Or(s.config.FailingSince, in.now.UTC())
	case s.headReady() && !s.dashboardAnswers(): // Nothing new is known.
		return s.config.FailingSince
	}
	return time.Time{}
}

// rollbackAt returns when a cluster's failure has outlasted its grace period, or the zero time if it has none.
func (in *inputs) rollbackAt(r rollout, s slot) time.Time {
	if failure := in.failureOf(r, s); failure != nil && !s.config.FailingSince.IsZero() {
		return s.config.FailingSince.Add(failure.gracePeriod)
	}
	return time.Time{}
}

func (in *inputs) failureHasLasted(r rollout, s slot) bool {
	at := in.rollbackAt(r, s)
	return !at.IsZero() && in.passed(at)
}
