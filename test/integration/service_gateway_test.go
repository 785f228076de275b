package integration

import (
	"context"
	"errors"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/test/harness"
)

// This is the only test that installs the Gateway API, as it needs to start without it.
func TestAnIncrementalUpgradeWorksWithAGatewayAPIThatIsInstalledLater(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(shopManifest(`upgradeStrategy: {type: NewClusterWithIncrementalUpgrade,
  clusterUpgradeOptions: {gatewayClassName: fake, stepSizePercent: 50, intervalSeconds: 1}}`,
		"enableInTreeAutoscaling: true"))
	old := env.startPendingHead(raytest.Options{})
	env.publishEndpoint(old.cluster+"-serve-svc", old)
	env.awaitShopCondition(rayv1.ConditionStalled, rayv1.ReasonGatewayNotReady)

	env.InstallGatewayAPI()
	t.Cleanup(env.removeGatewayAPI)
	harness.AwaitExists[gatewayv1.Gateway](env.Namespace, "shop-gateway")
	harness.AwaitExists[gatewayv1.HTTPRoute](env.Namespace, "shop-httproute")
	harness.Edit(env.Namespace, "shop-gateway", func(gateway *gatewayv1.Gateway) {
		gateway.Spec.Listeners[0].Port = 8080
	})
	harness.Edit(env.Namespace, "shop-httproute", func(route *gatewayv1.HTTPRoute) {
		route.Spec.Hostnames = []gatewayv1.Hostname{"shop.example"}
	})
	harness.EditStatus(env.Namespace, "shop-gateway", func(gateway *gatewayv1.Gateway) {
		gateway.Status.Conditions = metConditions(gateway, "Accepted", "Programmed")
	})
	env.acceptRoute(100)
	env.awaitShopCondition(rayv1.ConditionReady, rayv1.ReasonNonZeroServeEndpoints)

	env.releaseShop("two", "b")
	next := env.startPendingHead(raytest.Options{})
	env.publishEndpoint(next.cluster+"-serve-svc", next)
	for _, weights := range [][]int32{{100, 0}, {50, 50}, {0, 100}, {100}} {
		env.acceptRoute(weights...)
	}
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, old.cluster)
	env.requireOnlyModule(next, "b")
	sent := env.requireOnlyModule(old, "a")
	if !strings.Contains(string(old.dashboard.Deploys()[sent-1]), `"target_capacity":0`) {
		t.Errorf("the old cluster was not scaled down: %s", old.dashboard.Deploys())
	}
	route := harness.Get[gatewayv1.HTTPRoute](env.Namespace, "shop-httproute")
	if len(route.Spec.Hostnames) != 1 ||
		harness.Get[gatewayv1.Gateway](env.Namespace, "shop-gateway").Spec.Listeners[0].Port != 8080 {
		t.Error("the user's edits of the route or the Gateway were undone")
	}

	env.editShop(func(spec *rayv1.RayServiceSpec) { spec.Suspend, spec.UpgradeStrategy = true, nil })
	harness.AwaitGone[gatewayv1.HTTPRoute](env.Namespace, "shop-httproute")
	harness.AwaitGone[gatewayv1.Gateway](env.Namespace, "shop-gateway")
}

// acceptRoute waits for these weights, and then reports them as applied. No step follows before that.
func (e *Env) acceptRoute(weights ...int32) {
	e.T.Helper()
	e.Eventually("the route's next weights", func() error {
		route := harness.Get[gatewayv1.HTTPRoute](e.Namespace, "shop-httproute")
		backends := route.Spec.Rules[0].BackendRefs
		if len(backends) != len(weights) || ptr.Deref(backends[0].Weight, 1) != weights[0] {
			return errors.New("it has others")
		}
		route.Status.Parents = []gatewayv1.RouteParentStatus{{
			ParentRef: route.Spec.ParentRefs[0], ControllerName: "example.com/fake",
			Conditions: metConditions(route, "Accepted", "ResolvedRefs"),
		}}
		return e.Client.Status().Update(e.T.Context(), route)
	})
}

func metConditions(object metav1.Object, kinds ...string) (conditions []metav1.Condition) {
	for _, kind := range kinds {
		conditions = append(conditions, metav1.Condition{
			Type: kind, Status: metav1.ConditionTrue, Reason: kind, ObservedGeneration: object.GetGeneration(),
			LastTransitionTime: metav1.Now(),
		})
	}
	return conditions
}

func (e *Env) removeGatewayAPI() {
	crd := &unstructured.Unstructured{}
	crd.SetAPIVersion("apiextensions.k8s.io/v1")
	crd.SetKind("CustomResourceDefinition")
	crd.SetName("gateways." + gatewayv1.GroupName)
	e.Must(plane.admin.Delete(context.Background(), crd))
}
