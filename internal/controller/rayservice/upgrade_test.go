package rayservice

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

func TestANewClusterTakesOverAndTheOldOneStaysForTheDelay(t *testing.T) {
	w := serving(t)
	old := w.active()
	w.dropNoRequest()
	w.edit(image("two"), module("b"))
	w.until("the switch", func() bool { return w.traffic()[old.object.Name] == 0 })
	switched := w.now
	w.restartOperator()
	w.until("the deletion", func() bool { return w.clusters[old.object.Name] == nil })

	if stayed := w.now.Sub(switched); stayed < 10*time.Second || stayed > 13*time.Second {
		t.Errorf("the old cluster stayed for %s, want a little over 10s", stayed)
	}
	if diff := cmp.Diff([]string{"a"}, old.deploys); diff != "" {
		t.Errorf("the configs sent to the old cluster (-want +got):\n%s", diff)
	}
	w.wantOnly("two", "b")
}

func TestTheOldClusterStaysWhileTheServiceCannotBeRepointed(t *testing.T) {
	w := serving(t)
	w.dropNoRequest()
	w.failWrite = func(write *change.Write) bool { return write != nil && write.Object.GetName() == "shop-serve-svc" }
	w.edit(image("two"))
	w.run(120)
	w.wantCondition(rayv1.ConditionUpgradeInProgress, "True", rayv1.ReasonBothClustersExist)
	w.wantCondition(rayv1.ConditionStalled, "True", "FailedToUpdateService")

	w.failWrite = nil
	w.settle()
	w.wantOnly("two", "a")
}

func TestAClusterWithoutAnEndpointIsNotSwitchedTo(t *testing.T) {
	w := serving(t)
	old := w.active()
	w.failWrite = func(write *change.Write) bool { return write != nil && change.Kind(write.Object) == "Pod" }
	w.edit(image("two"))
	w.run(60)
	if w.pending().replicas != fullPercent || w.active() != old {
		t.Fatal("want the new cluster running, and the old one still active")
	}
}

func TestGoingBackToTheActiveSpecBuildsNothing(t *testing.T) {
	w := serving(t)
	old := w.active()
	w.edit(image("two"))
	w.run(3)
	w.edit(image("one"))
	w.run(1)
	w.wantOnly("one", "a")
	if w.active() != old {
		t.Error("the active cluster was replaced")
	}
}

func TestTheActiveClusterGetsItsOwnConfigAgainAfterLosingItsHeadInAnUpgrade(t *testing.T) {
	w := serving(t)
	w.edit(image(missingImage), module("b"))
	w.run(5)
	w.restartOperator()
	w.active().loseHead(w)
	w.run(1)
	w.wantCondition(rayv1.ConditionReady, "False", rayv1.ReasonZeroServeEndpoints)
	w.settle()
	w.wantCondition(rayv1.ConditionReady, "True", rayv1.ReasonNonZeroServeEndpoints)
	if diff := cmp.Diff([]string{"a", "a"}, w.active().deploys); diff != "" {
		t.Errorf("the configs sent (-want +got):\n%s", diff)
	}
}

func TestAnUpgradeDoesNotWaitForAnOldHeadThatDoesNotAnswer(t *testing.T) {
	for name, strategy := range map[string]func(*rayv1.RayServiceSpec){
		"at once": upgradeBy(rayv1.RayServiceNewCluster), "in steps": incremental(50, 25),
	} {
		t.Run(name, func(t *testing.T) {
			w := serving(t, strategy)
			w.active().unresponsive = true
			w.edit(image("two"))
			w.run(2)
			if label := w.active().head.Labels[rayv1.LabelServe]; label != "false" {
				t.Errorf("the old head is labelled %s", label)
			}
			w.wantCondition(rayv1.ConditionReady, "False", rayv1.ReasonZeroServeEndpoints)
			w.settle()
			w.wantOnly("two", "a")
		})
	}
}

func (w *world) recordShares() *[]string {
	seen, check := []string{w.shares()}, w.onTick
	w.onTick = func() {
		check()
		seen = slices.Compact(append(seen, w.shares()))
	}
	return &seen
}

func TestAnIncrementalUpgradeGrowsThenMovesThenShrinks(t *testing.T) {
	w := serving(t, incremental(50, 25))
	if w.services["shop-serve-svc"] != nil {
		t.Error("there is a serve Service beside the Gateway")
	}
	w.dropNoRequest()
	seen := w.recordShares()
	w.edit(image("two"), module("b"))
	w.run(1)
	w.until("no cause", func() bool { return w.service.Status.Cause == "" })
	w.wantCondition(rayv1.ConditionUpgradeInProgress, "False", rayv1.ReasonNoPendingCluster)
	w.settle()

	want := []string{
		"100/100 -", "100/100 0/0", "100/100 50/0", "100/75 50/25", "100/50 50/50", "50/50 50/50",
		"50/50 100/50", "50/25 100/75", "50/0 100/100", "0/0 100/100", "100/100 -",
	}
	if diff := cmp.Diff(want, *seen); diff != "" {
		t.Errorf("capacity/traffic of both clusters (-want +got):\n%s", diff)
	}
	w.wantOnly("two", "b")
}

func TestRevertingAnIncrementalUpgradeReturnsTrafficInSteps(t *testing.T) {
	w := serving(t, incremental(50, 25))
	old := w.active()
	w.dropNoRequest()
	w.edit(image("two"))
	w.untilShares("50/25 100/75")
	seen := w.recordShares()
	w.edit(image("one"))
	w.run(1)
	w.wantCondition(rayv1.ConditionRollbackInProgress, "True", rayv1.ReasonClusterSpecChanged)
	w.settle()

	want := []string{
		"50/25 100/75", "50/50 100/50", "50/50 50/50", "100/50 50/50", "100/75 50/25", "100/100 50/0", "100/100 0/0",
		"100/100 -",
	}
	if diff := cmp.Diff(want, *seen); diff != "" {
		t.Errorf("capacity/traffic of both clusters (-want +got):\n%s", diff)
	}
	w.wantCondition(rayv1.ConditionRollbackInProgress, "", "")
	if w.wantOnly("one", "a"); w.active() != old {
		t.Error("the active cluster was replaced")
	}
}

func TestLosingEitherClusterMidwayLeavesTheOtherInCharge(t *testing.T) {
	for name, lost := range map[string]func(*world) *simCluster{
		"active": (*world).active, "pending": (*world).pending,
	} {
		t.Run(name, func(t *testing.T) {
			w := serving(t, incremental(50, 25))
			w.edit(image("two"))
			w.untilShares("50/50 100/50")
			w.deleteCluster(lost(w).object.Name)
			w.run(5)
			if got := w.traffic()[w.active().object.Name]; got != fullPercent {
				t.Errorf("the remaining cluster gets %d%% of the requests", got)
			}
			w.settle()
			w.wantOnly("two", "a")
		})
	}
}

func TestAPausedUpgradeCanBeTriedAndThenGoesOn(t *testing.T) {
	for name, strategy := range map[string]func(*rayv1.RayServiceSpec){
		"at once": upgradeBy(rayv1.RayServiceNewCluster), "in steps": incremental(50, 25),
	} {
		t.Run(name, func(t *testing.T) {
			w := serving(t, strategy, deadline(30))
			w.dropNoRequest()
			w.edit(image("two"), paused(true))
			w.settle()
			w.run(100)
			if pending := w.pending(); pending.replicas == 0 || w.traffic()[pending.object.Name] != 0 {
				t.Fatalf("the new cluster has %d%% of its replicas and the traffic is %v", pending.replicas,
					w.traffic())
			}
			w.wantCause("is paused")
			w.edit(paused(false))
			w.settle()
			w.wantOnly("two", "a")
		})
	}
}

func TestAServiceOrRouteThatTheStrategyLeavesBehindFollowsTheTraffic(t *testing.T) {
	autoscaled := func(spec *rayv1.RayServiceSpec) { spec.RayClusterSpec.EnableInTreeAutoscaling = new(true) }
	w := serving(t, autoscaled)
	for i, strategy := range []func(*rayv1.RayServiceSpec){incremental(50, 50), upgradeBy(rayv1.RayServiceNewCluster)} {
		name := []string{"two", "three"}[i]
		w.edit(strategy, image(name))
		w.settle()
		w.wantOnly(name, "a")
		selected := w.services["shop-serve-svc"].Spec.Selector[rayv1.LabelCluster]
		if selected != w.active().object.Name || w.route == nil {
			t.Fatalf("the serve Service selects %s, and the route is %v", selected, w.route)
		}
	}
}

func TestAGatewayThatIsNotReadyIsShownAndMovesNoTraffic(t *testing.T) {
	w := newWorld(t, incremental(50, 25))
	w.noGatewayAPI = true
	w.run(60)
	w.wantCondition(rayv1.ConditionReady, "False", rayv1.ReasonServiceInitializing)
	w.wantCondition(rayv1.ConditionStalled, "True", rayv1.ReasonGatewayNotReady)
	w.wantCause("CRDs")

	w.noGatewayAPI = false
	w.settle()
	w.wantOnly("one", "a")

	w.gatewayDown = true
	w.gateway.Status.Conditions[1].Status = "False"
	w.edit(image("two"))
	w.settle()
	w.wantCondition(rayv1.ConditionReady, "False", rayv1.ReasonGatewayNotReady)
	w.wantCause("Programmed=False")
	if w.shares() != "100/100 0/0" {
		t.Errorf("the shares are %s", w.shares())
	}
}

// asKubeRayLeftIt removes everything that only this operator writes.
func (w *world) asKubeRayLeftIt() {
	for _, cluster := range w.clusters {
		cluster.secret, cluster.deploys = nil, nil
		delete(cluster.object.Annotations, rayv1.AnnotationWorkerCounts)
		delete(cluster.object.Annotations, rayv1.AnnotationGivenSuspend)
	}
	for _, service := range w.services {
		delete(service.Labels, rayv1.LabelManaged)
		service.Annotations = nil
	}
	w.service.Status.RetiringClusters = nil
	w.restartOperator()
}

func TestATakeoverInMidUpgradeKeepsEachClusterOnItsOwnConfig(t *testing.T) {
	w := serving(t, incremental(50, 25))
	old := w.active()
	w.dropNoRequest()
	w.edit(image("two"), module("b"))
	w.untilShares("100/75 50/25")
	next := w.pending()
	w.asKubeRayLeftIt()
	w.settle()

	if w.wantOnly("two", "b"); w.active() != next {
		t.Error("the pending cluster was replaced")
	}
	if diff := cmp.Diff([]string{"a"}, slices.Compact(old.deploys)); diff != "" {
		t.Errorf("the configs sent to the old cluster (-want +got):\n%s", diff)
	}
}

func TestAnotherOperatorsHashIsToldFromARealChange(t *testing.T) {
	injected := func(w *world) {
		w.active().object.Spec.HeadGroupSpec.Template.Spec.NodeSelector = map[string]string{"flavor": "spot"}
	}
	for name, tc := range map[string]struct {
		meanwhile func(*world)
		replaced  bool
	}{
		"nothing changed":        {func(*world) {}, false},
		"a queue edited it":      {injected, false},
		"only the config is new": {func(w *world) { w.edit(module("b")) }, false},
		"the image is new":       {func(w *world) { w.edit(image("two")) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := serving(t)
			old := w.active()
			old.object.Annotations[rayv1.AnnotationKubeRayVersion] = "v1.5.1"
			old.object.Annotations[rayv1.AnnotationClusterHash] = "OTHER"
			w.asKubeRayLeftIt()
			tc.meanwhile(w)
			spec := old.object.Spec.DeepCopy()
			w.settle()
			if replaced := w.active() != old; replaced != tc.replaced {
				t.Errorf("replaced = %t", replaced)
			}
			if diff := cmp.Diff(spec, &old.object.Spec); diff != "" {
				t.Errorf("the cluster's spec changed:\n%s", diff)
			}
		})
	}
}

func TestARenamedServeServiceReplacesTheOldOne(t *testing.T) {
	w := serving(t)
	w.edit(func(spec *rayv1.RayServiceSpec) {
		spec.ServeService = &corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort}}
		spec.ServeService.Name = "renamed"
	})
	w.run(2)
	serve := w.services["renamed"]
	if serve == nil || serve.Spec.Type != corev1.ServiceTypeNodePort || w.services["shop-serve-svc"] != nil {
		t.Fatalf("the Services are %v", w.services)
	}
	w.wantOnly("one", "a")
}
