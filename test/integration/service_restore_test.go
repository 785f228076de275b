package integration

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/test/harness"
)

func TestARestoredServiceTakesBackItsClusterServicesAndSecret(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"the children first", "the service first", "the service and its status first"} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			env := NewEnv(t)
			operator := env.StartOperator()
			cluster := env.startShop(shopManifest("", ""), raytest.Options{}).cluster
			backup := slices.DeleteFunc(env.Backup(), func(object *unstructured.Unstructured) bool {
				return object.GetKind() == "Pod"
			})
			operator.Kill()
			env.Wipe()
			operator.Start()

			if order != "the children first" {
				slices.Reverse(backup)
			}
			for _, object := range backup {
				env.Restore(object)
				if strings.Contains(order, "status") {
					env.RestoreStatus(object)
				}
			}

			env.Eventually("every child to have an owner", func() error {
				children := slices.DeleteFunc(env.Backup(), func(object *unstructured.Unstructured) bool {
					return object.GetKind() == rayv1.KindRayService
				})
				if len(children) == 0 {
					return errors.New("there is no child")
				}
				var orphans []error
				for _, object := range children {
					if metav1.GetControllerOf(object) == nil {
						orphans = append(orphans, fmt.Errorf("%s %s has none", object.GetKind(), object.GetName()))
					}
				}
				return errors.Join(orphans...)
			})
			env.awaitShop("use its old cluster alone", func(status *rayv1.RayServiceStatuses) bool {
				return status.ActiveServiceStatus.RayClusterName+status.PendingServiceStatus.RayClusterName == cluster
			})
			var clusters rayv1.RayClusterList
			if env.Must(env.Client.List(t.Context(), &clusters)); len(clusters.Items) != 1 {
				t.Errorf("there are %d clusters", len(clusters.Items))
			}

			env.Delete(harness.Get[rayv1.RayService](env.Namespace, shop))
			harness.AwaitGone[corev1.Secret](env.Namespace, cluster+"-serve-config")
			harness.AwaitGone[corev1.Service](env.Namespace, "shop-serve-svc")
		})
	}
}

func TestAServiceThatIsDeletedAsItsClusterTakesBackItsPodsLeavesNone(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	operator := env.StartOperator()
	cluster := env.startShop(shopManifest("", ""), raytest.Options{}).cluster
	operator.Kill()
	for _, pod := range env.Pods("") {
		harness.Edit(env.Namespace, pod.Name, func(pod *corev1.Pod) { pod.OwnerReferences = nil })
	}
	env.Delete(harness.Get[rayv1.RayService](env.Namespace, shop))

	proxy := startAPIProxy(env, func() {})
	adoptsPod := func(r *http.Request) bool { return isWrite(r) && strings.Contains(r.URL.Path, "/pods/") }
	proxy.set(&interceptor{matches: adoptsPod, handle: hangUp, times: 8, onHit: func() {}})
	env.StartOperator("KUBECONFIG=" + proxy.kubeconfig)
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, cluster)
	env.AwaitPods("", 0)
}

func TestAServiceTakesItsHeadServicesNameOnceItIsFree(t *testing.T) {
	t.Parallel()
	for holder, manifest := range map[string]string{
		"belongs to RayCluster shop": `{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: shop},
  spec: {headGroupSpec: {template: {spec: {containers: [{name: ray, image: one}]}}}}}`,
		"was not made by the operator": `{apiVersion: v1, kind: Service, metadata: {name: shop-head-svc}, ` +
			`spec: {clusterIP: None}}`,
	} {
		t.Run(holder, func(t *testing.T) {
			t.Parallel()
			env := NewEnv(t)
			env.StartOperator()
			env.Apply(manifest)
			harness.AwaitExists[corev1.Service](env.Namespace, "shop-head-svc")
			head := env.startShop(shopManifest("", ""), raytest.Options{})
			cause := env.awaitShopCondition(rayv1.ConditionStalled, "ServiceNameCollision").Cause
			if !strings.Contains(cause, holder) {
				t.Errorf("the cause is %q", cause)
			}

			objects, err := harness.Decode(manifest)
			env.Must(err)
			env.Delete(objects[0])
			harness.Await(env.Namespace, "shop-head-svc", "lead to the service's head",
				func(service *corev1.Service) bool {
					return service.Spec.Selector[rayv1.LabelCluster] == head.cluster
				})
			env.awaitShop("have no cause", func(status *rayv1.RayServiceStatuses) bool { return status.Cause == "" })
		})
	}
}
