package rayservice

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

func serveServiceNamed(name string) func(*rayv1.RayServiceSpec) {
	return func(spec *rayv1.RayServiceSpec) {
		spec.ServeService = &corev1.Service{}
		spec.ServeService.Name = name
	}
}

func (w *world) wantSelected(service string, cluster *simCluster) {
	w.t.Helper()
	if serve := w.services[service]; serve == nil || serve.Spec.Selector[rayv1.LabelCluster] != cluster.object.Name {
		w.t.Fatalf("%s does not select %s: %v", service, cluster.object.Name, serve)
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
	w.failWrite = func(write *change.Write) bool { return write != nil && write.Object.GetName() == "renamed" }
	w.edit(serveServiceNamed("renamed"), image("two"))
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

func TestWithoutAutoRollbackAConfigThatRayTookIsNotUndone(t *testing.T) {
	for _, next := range []func(*rayv1.RayServiceSpec){module(refusedModule), image(missingImage)} {
		w := serving(t, noRollback)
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
	w.pending().unresponsive = true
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

func TestAMovedServePortIsUsedOnlyForTheClusterThatHasIt(t *testing.T) {
	listenOn := func(port int32) func(*rayv1.RayServiceSpec) {
		return func(spec *rayv1.RayServiceSpec) {
			spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{
				{Name: "serve", ContainerPort: port}, {Name: "dashboard", ContainerPort: 8265},
			}
			spec.ServeConfigV2 = serveConfig("a") + fmt.Sprintf("http_options: {port: %d}\n", port)
			spec.ServeService = &corev1.Service{Spec: corev1.ServiceSpec{
				Ports: []corev1.ServicePort{{Name: "serve", Port: 80, TargetPort: intstr.FromInt32(port)}},
			}}
		}
	}
	w := serving(t, listenOn(8000), deadline(30))
	w.onTick = func() {
		serve := w.services["shop-serve-svc"].Spec
		selected := w.clusters[serve.Selector[rayv1.LabelCluster]].object
		listens := selected.Spec.HeadGroupSpec.Template.Spec.Containers[0].Ports[0].ContainerPort
		if port := serve.Ports[0]; port.Port != 80 || port.TargetPort.IntVal != listens {
			t.Fatalf("%+v leads to a cluster that listens on %d", port, listens)
		}
	}
	w.edit(listenOn(9000), image(missingImage))
	w.settle()
	w.wantOnly("one", "a")
	w.edit(image("two"))
	w.settle()
	w.wantOnly("two", "a")
}

func TestAConfigThatIsDownIsUndoneWhenTheSpecMovesToANewCluster(t *testing.T) {
	w := serving(t, deadline(300))
	w.edit(module(hangingModule))
	w.run(5)
	w.active().replicas = 0
	w.edit(image("two"), module("b"), paused(true))
	w.settle()
	if got := w.active().module; got != "a" {
		t.Errorf("the active cluster runs %s", got)
	}
}

func TestARollbackDoesNotHideALaterOutage(t *testing.T) {
	w := serving(t, deadline(30))
	w.edit(image(missingImage))
	w.settle()
	w.active().unresponsive = true
	w.run(30)
	w.wantCause("the dashboard fails", "rolled back")
}

func TestRaysRefusalOfAConfigThatHasRunIsShown(t *testing.T) {
	w := serving(t)
	w.active().loseHead(w)
	w.active().refusesAll = true
	w.until("the refusal as the cause", func() bool {
		return strings.Contains(w.service.Status.Cause, "import_path is malformed")
	})
	w.active().refusesAll = false
	w.settle()
	w.wantOnly("one", "a")
}

func TestAFailedWriteDuringATakeoverIsShown(t *testing.T) {
	w := serving(t)
	w.active().object.Annotations[rayv1.AnnotationKubeRayVersion] = "v1.5.1"
	w.asKubeRayLeftIt()
	w.failWrite = func(write *change.Write) bool {
		return write != nil && change.Kind(write.Object) == rayv1.KindRayCluster
	}
	w.run(5)
	w.wantCause("RayCluster", "refused")
	w.failWrite = nil
	w.settle()
	w.wantCondition(rayv1.ConditionStalled, "False", rayv1.ReasonNothingBlocks)
}

func TestOnlyAWriteErrorThatLastsStalls(t *testing.T) {
	w := newWorld(t)
	w.failWrite = func(write *change.Write) bool { return write != nil }
	w.failure = apierrors.NewInternalError(errors.New("etcd is slow"))
	w.run(3)
	w.wantCause("etcd is slow")
	w.wantCondition(rayv1.ConditionStalled, "False", rayv1.ReasonNothingBlocks)
	w.failure = nil
	w.run(3)
	w.wantCondition(rayv1.ConditionStalled, "True", "FailedToCreateRayCluster")
}

func TestAFinalizerThatHoldsUpAClustersEndIsTheCause(t *testing.T) {
	for name, end := range map[string]func(*world){
		"a suspension": func(w *world) { w.edit(suspended(true)) },
		"a deletion":   func(w *world) { w.service.DeletionTimestamp, w.dirty = &metav1.Time{Time: w.now}, true },
	} {
		t.Run(name, func(t *testing.T) {
			w := serving(t)
			cluster := w.active().object
			cluster.DeletionTimestamp, cluster.Finalizers = &metav1.Time{Time: w.now}, []string{"example.com/audit"}
			end(w)
			w.run(5)
			w.wantCause(cluster.Name, "example.com/audit")
		})
	}
}

func TestNothingIsBuiltFromAClusterThatCannotBeRead(t *testing.T) {
	w := serving(t)
	w.active().unreadable, w.dirty = errors.New("a port is too large"), true
	w.onWrite = func(write change.Write) { t.Fatal(write) }
	w.settle()
	w.wantCause("a port is too large")
	w.active().unreadable, w.dirty, w.onWrite = nil, true, nil
	w.settle()
	w.wantOnly("one", "a")
}
