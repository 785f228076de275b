package rayservice

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/shared/ray"
)

func TestABrokenVersionIsRolledBackAndNotTriedAgain(t *testing.T) {
	const late, failed = rayv1.ReasonProgressDeadlineExceeded, rayv1.ReasonDeployFailed
	const raised = "application app is DEPLOY_FAILED: deployment Model: RuntimeError: no weights"
	for name, tc := range map[string]struct {
		edits         edits
		reason, cause string
	}{
		"a missing image":              {edits{image(missingImage)}, late, "ErrImagePull"},
		"a new cluster's failing app":  {edits{image("two"), module(failingModule)}, failed, raised},
		"a failing app in place":       {edits{module(failingModule)}, failed, raised},
		"an app that never starts":     {edits{module(hangingModule)}, late, "application app is DEPLOYING"},
		"a config that Ray won't take": {edits{module(refusedModule)}, failed, "import_path is malformed"},
	} {
		for kind, strategy := range map[string]func(*rayv1.RayServiceSpec){
			"at once": upgradeBy(rayv1.RayServiceNewCluster), "in steps": incremental(50, 25),
		} {
			t.Run(name+", "+kind, func(t *testing.T) {
				w := serving(t, strategy, deadline(30))
				old := w.active()
				w.edit(tc.edits...)
				w.settle()
				w.wantOnly("one", "a")
				w.wantCondition(rayv1.ConditionRolledBack, "True", tc.reason)
				w.wantCondition(rayv1.ConditionStalled, "True", tc.reason)
				w.wantCause("rolled back", tc.cause)

				writes := w.writes
				w.restartOperator()
				w.run(100)
				if w.writes != writes || w.active() != old {
					t.Errorf("%d writes followed the rollback", w.writes-writes)
				}

				w.edit(image("three"), module("b"))
				w.settle()
				w.wantOnly("three", "b")
				w.wantCondition(rayv1.ConditionRolledBack, "", "")
			})
		}
	}
}

func TestTheDeadlineSurvivesARestart(t *testing.T) {
	w := serving(t, deadline(30))
	w.edit(image(missingImage))
	w.run(1)
	began := w.now
	w.run(20)
	w.restartOperator()
	w.until("the rollback", func() bool { return w.holds(rayv1.ConditionRolledBack) })
	if took := w.now.Sub(began); took < 30*time.Second || took > 31*time.Second {
		t.Errorf("rolled back after %s", took)
	}
}

func TestAVersionThatBecameHealthyWhileTheOperatorWasDownIsKept(t *testing.T) {
	w := serving(t, deadline(30))
	w.edit(image("two"))
	w.until("the deploy", func() bool { return w.pending() != nil && w.pending().module != "" })
	w.operatorDown = true
	w.run(100)
	w.operatorDown = false
	w.restartOperator()
	w.settle()
	w.wantOnly("two", "a")
}

func TestANewClusterThatFailsUnderTrafficIsRolledBack(t *testing.T) {
	w := serving(t, incremental(50, 25), deadline(20))
	w.edit(image("two"))
	w.untilShares("50/25 100/75")
	w.pending().unresponsive = true
	w.until("the rollback", func() bool { return w.holds(rayv1.ConditionRollbackInProgress) })
	w.wantCondition(rayv1.ConditionRollbackInProgress, "True", rayv1.ReasonProgressDeadlineExceeded)
	w.settle()
	w.wantOnly("one", "a")
	w.wantCause("rolled back", "the dashboard fails")
}

func TestARefusedClusterIsNamedAsTheCauseOfARollback(t *testing.T) {
	w := serving(t, deadline(10))
	w.failWrite = func(write *change.Write) bool { return write != nil && write.Verb == change.VerbCreate }
	w.edit(image("two"))
	w.settle()
	w.wantCause("rolled back", "Create RayCluster", "refused")
	warnings := slices.DeleteFunc(w.events, func(event change.Event) bool {
		return event.Reason != "FailedToCreateRayCluster"
	})
	if len(warnings) != 1 {
		t.Errorf("the refusal was announced %d times", len(warnings))
	}
}

func TestWithoutAutoRollbackAFailingConfigStaysButIsNotCalledReady(t *testing.T) {
	w := serving(t, noRollback)
	w.edit(module(failingModule))
	w.settle()
	w.wantCondition(rayv1.ConditionReady, "False", rayv1.ReasonApplicationsNotServing)
	w.wantCondition(rayv1.ConditionStalled, "True", rayv1.ReasonDeployFailed)
	w.wantCause("RuntimeError: no weights")
	if w.service.Status.ServiceStatus != "" {
		t.Errorf("serviceStatus = %s", w.service.Status.ServiceStatus)
	}

	w.edit(func(spec *rayv1.RayServiceSpec) { spec.ServeConfigV2 += "# again\n" })
	w.settle()
	if diff := cmp.Diff([]string{"a", failingModule, failingModule}, w.active().deploys); diff != "" {
		t.Errorf("want one more try for one edit (-want +got):\n%s", diff)
	}
}

func TestAReplicaThatDiesDuringADeployIsNoReasonToRollBack(t *testing.T) {
	for _, recovers := range []bool{true, false} {
		w := serving(t, deadline(300))
		w.edit(image("two"), module(hangingModule))
		w.run(20)
		next := w.pending()
		next.status, next.trigger = ray.AppDeployFailed, ray.TriggerHealthCheckFailed
		w.run(200)
		w.wantCondition(rayv1.ConditionStalled, "False", rayv1.ReasonNothingBlocks)
		if recovers {
			next.status, next.replicas = ray.AppRunning, fullPercent
			w.settle()
			w.wantOnly("two", hangingModule)
		} else {
			next.trigger = ray.TriggerStartupFailed
			w.run(1)
			w.wantCondition(rayv1.ConditionRolledBack, "True", rayv1.ReasonDeployFailed)
		}
	}
}

func TestUpgradingTheOperatorDoesNotRetryARolledBackVersion(t *testing.T) {
	w := serving(t, deadline(30))
	w.edit(module(failingModule))
	w.settle()
	sent := len(w.active().deploys)

	delete(w.active().object.Annotations, rayv1.AnnotationGivenSuspend)
	w.service.Recorded, w.service.Status.SpecDigest = &rayv1.Recorded{}, ""
	w.edit()
	w.restartOperator()
	w.failWrite = func(write *change.Write) bool { return write == nil }
	w.run(1)
	w.failWrite = nil
	w.settle()
	if w.wantCause("rolled back"); len(w.active().deploys) != sent {
		t.Errorf("Ray was sent %v", w.active().deploys)
	}
}
