package service

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
)

func serveServiceNamed(name string) func(*rayv1.RayServiceSpec) {
	return func(spec *rayv1.RayServiceSpec) {
		spec.ServeService = &corev1.Service{}
		spec.ServeService.Name = name
	}
}

func (w *world) wantSelected(service string, cluster *simCluster) {
	w.t.Helper()
	if front := w.services[service]; front == nil || !selects(front, cluster.object.Name) {
		w.t.Fatalf("%s does not select %s: %v", service, cluster.object.Name, front)
	}
}

func TestAnInvalidSpecLeavesTheServicesAlone(t *testing.T) {
	w := serving(t)
	w.onWrite = func(write change.Write) { t.Fatal(write) }
	w.edit(serveServiceNamed("shop-head-svc"))
	w.settle()
	w.wantCondition(rayv1.ConditionStalled, "True", rayv1.ReasonServiceValidationFailed)
}

func TestAServiceWhoseSuccessorIsRefusedFollowsTheTraffic(t *testing.T) {
	w := serving(t)
	w.lose = func(write *change.Write) bool { return write != nil && write.Object.GetName() == "front" }
	w.edit(serveServiceNamed("front"), image("two"))
	w.run(60)
	if w.wantSelected("shop-serve-svc", w.active()); w.active().image() != "two" || len(w.clusters) != 1 {
		t.Error("the upgrade did not end")
	}
}

func TestASwitchThatKubeRayDidNotRecordStands(t *testing.T) {
	w := serving(t)
	w.edit(image("two"), paused(true))
	w.settle()
	next := w.pending()
	w.services["shop-serve-svc"].Spec.Selector[rayv1.LabelCluster] = next.object.Name
	w.asKubeRayLeftIt()
	w.onTick = func() { w.wantSelected("shop-serve-svc", next) }
	w.settle()
	w.wantOnly("two", "a")
}

func TestWithoutADeadlineAConfigThatRayTookIsNotUndone(t *testing.T) {
	for _, next := range []func(*rayv1.RayServiceSpec){module(refusedModule), image(missingImage)} {
		w := serving(t)
		w.edit(module(failingModule))
		w.settle()
		w.edit(next)
		w.settle()
		if diff := cmp.Diff([]string{"a", failingModule}, w.active().deploys); diff != "" {
			t.Errorf("the configs sent (-want +got):\n%s", diff)
		}
	}
}

func TestAMistypedFixDoesNotStopARollback(t *testing.T) {
	w := serving(t, deadline(30))
	w.edit(module(failingModule))
	w.run(2)
	w.edit(func(spec *rayv1.RayServiceSpec) { spec.ServeConfigV2 = "applications: [" })
	w.settle()
	w.wantOnly("one", "a")
}

func TestAPausedUpgradeThatFailsItsShareIsStalledOrRolledBack(t *testing.T) {
	w := serving(t, incremental(50, 25))
	w.edit(image("two"))
	w.untilShares("100/75 50/25")
	w.edit(paused(true))
	w.pending().deaf = true
	w.settle()
	w.wantCondition(rayv1.ConditionStalled, "True", rayv1.ReasonZeroServeEndpoints)
	w.edit(deadline(10))
	w.settle()
	w.wantOnly("one", "a")
}

func TestTheDeadlineCoversAGatewayThatStopsFollowing(t *testing.T) {
	w := serving(t, incremental(50, 25), deadline(20))
	w.edit(image("two"))
	w.untilShares("100/75 50/25")
	w.gatewayDown = true
	w.settle()
	w.wantCause("rolled back", "has not taken up")
}

func TestAHealthyClusterTakesOverAtOnceFromOneThatIsDeleted(t *testing.T) {
	w := serving(t, incremental(50, 25))
	w.edit(image("two"), paused(true))
	w.settle()
	next := w.pending()
	w.deleteCluster(w.active().object.Name)
	if w.run(1); w.active() != next {
		t.Error("the pending cluster was not promoted")
	}
}
