package rayservice

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func suspended(on bool) func(*rayv1.RayServiceSpec) {
	return func(spec *rayv1.RayServiceSpec) { spec.Suspend = on }
}

func TestASuspensionRemovesEveryChildAndResumingStartsAnew(t *testing.T) {
	w := serving(t, incremental(50, 25))
	w.edit(image("two"))
	w.untilShares("100/75 50/25")
	w.edit(suspended(true))
	w.reconcile()
	w.wantCondition(rayv1.ConditionServiceSuspending, "True", rayv1.ReasonSuspendRequested)
	w.wantCondition(rayv1.ConditionReady, "False", rayv1.ReasonSuspendInProgress)
	if len(w.clusters) != 2 {
		t.Fatal("a cluster was deleted before the status said so")
	}
	w.settle()
	w.wantCondition(rayv1.ConditionServiceSuspended, "True", rayv1.ReasonSuspendComplete)
	for _, other := range []string{
		rayv1.ConditionServiceSuspending, rayv1.ConditionReady, rayv1.ConditionUpgradeInProgress,
		rayv1.ConditionRollbackInProgress,
	} {
		w.wantCondition(other, "False", rayv1.ReasonSuspendComplete)
	}
	if len(w.clusters)+len(w.services) > 0 || w.gateway != nil || w.route != nil {
		t.Fatal("children are left")
	}

	w.edit(suspended(false))
	w.run(1)
	w.wantCondition(rayv1.ConditionServiceSuspended, "False", rayv1.ReasonServiceResumed)
	w.wantCondition(rayv1.ConditionReady, "False", rayv1.ReasonServiceInitializing)
	w.settle()
	w.wantOnly("two", "a")
}

func TestASuspensionThatIsCalledOffStillRunsToItsEnd(t *testing.T) {
	w := serving(t)
	old := w.active()
	w.edit(suspended(true))
	w.reconcile()
	w.edit(suspended(false))
	w.settle()
	if w.wantOnly("one", "a"); w.active() == old {
		t.Error("the cluster outlived the suspension")
	}
}

func TestTheInitializingTimeoutIsFinalUntilASuspension(t *testing.T) {
	w := newWorld(t, image(missingImage), func(spec *rayv1.RayServiceSpec) { spec.ServeConfigV2 = "" })
	w.service.Annotations = map[string]string{rayv1.AnnotationInitializingTimeout: "30"}
	w.run(100)
	w.wantCondition(rayv1.ConditionReady, "False", rayv1.ReasonServiceValidationFailed)

	w.edit(module("a"))
	w.run(29)
	w.wantCondition(rayv1.ConditionReady, "False", rayv1.ReasonServiceInitializing)
	w.run(2)
	w.wantCondition(rayv1.ConditionReady, "False", rayv1.ReasonInitializingTimeout)
	w.wantCause("RayService failed to become ready within the configured timeout", "ErrImagePull")

	w.edit(image("one"))
	w.settle()
	if w.wantCondition(rayv1.ConditionReady, "False", rayv1.ReasonInitializingTimeout); len(w.clusters) > 0 {
		t.Fatal("a cluster is left")
	}

	w.edit(suspended(true))
	w.run(1)
	w.edit(suspended(false))
	w.settle()
	w.wantOnly("one", "a")

	w.deleteCluster(w.active().object.Name)
	w.edit(image(missingImage))
	w.run(100)
	w.wantCondition(rayv1.ConditionReady, "False", rayv1.ReasonZeroServeEndpoints)
	w.wantCondition(rayv1.ConditionUpgradeInProgress, "Unknown", rayv1.ReasonNoActiveCluster)
}

func TestTheRunningVersionIsKeptRunningUnderAnInvalidSpec(t *testing.T) {
	w := serving(t)
	w.edit(image("two"), func(spec *rayv1.RayServiceSpec) {
		spec.ServeConfigV2 = "applications:\n- name: a\n\timport_path: b\n"
	})
	w.settle()
	w.wantCondition(rayv1.ConditionStalled, "True", rayv1.ReasonServiceValidationFailed)
	w.wantCause("spec.serveConfigV2", "line 3")
	w.wantOnly("one", "a")

	w.active().loseHead(w)
	w.settle()
	w.wantOnly("one", "a")
}

func TestDeletionWaitsForTheClustersUnlessTheyAreOrphaned(t *testing.T) {
	for _, orphan := range []bool{false, true} {
		w := serving(t)
		w.service.DeletionTimestamp = &metav1.Time{Time: w.now}
		if orphan {
			w.service.Finalizers = []string{metav1.FinalizerOrphanDependents}
		}
		if w.reconcile(); w.finalized != orphan {
			t.Errorf("orphan=%t: finalized in the first reconcile: %t", orphan, w.finalized)
		}
		if w.reconcile(); !w.finalized || (len(w.clusters) == 1) != orphan {
			t.Errorf("orphan=%t: finalized %t, with %d clusters", orphan, w.finalized, len(w.clusters))
		}
	}
}
