package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/test/harness"
)

func TestAServiceIsUpgradedAcrossARestartAndThenRests(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	operator := env.StartOperator()
	old := env.startShop(shopManifest("", "authOptions: {mode: token}"), raytest.Options{})

	env.releaseShop("two", "b")
	next := env.startPendingHead(raytest.Options{HoldDeploys: true})
	env.awaitShop("deploy", func(s *rayv1.RayServiceStatuses) bool { return s.Cause == "application app is DEPLOYING" })
	operator.Kill()
	old.dashboard.Restart()
	operator.Start()
	env.Eventually("the old head to get its config again", func() error {
		if sent := env.requireOnlyModule(old, "a"); sent != 2 {
			return fmt.Errorf("it was sent %d", sent)
		}
		return nil
	})

	next.dashboard.SetApplication("app", ray.Application{Status: ray.AppRunning})
	env.publishEndpoint("shop-serve-svc", next)
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, old.cluster)
	harness.AwaitGone[corev1.Secret](env.Namespace, old.cluster+"-serve-config")
	selected := harness.Get[corev1.Service](env.Namespace, "shop-head-svc").Spec.Selector[rayv1.LabelCluster]
	if selected != next.cluster {
		t.Errorf("the head Service selects %s", selected)
	}
	env.awaitShop("rest", func(s *rayv1.RayServiceStatuses) bool { return s.RetiringClusters == nil && s.Cause == "" })

	versions := func() string {
		listing, err := env.Kubectl("get", "rayservices,rayclusters,services,secrets,pods", "-o",
			"jsonpath={.items[*].metadata.resourceVersion}")
		env.Must(err)
		return listing
	}
	before, polls := versions(), next.dashboard.Requests("GET /api/serve")
	operator.Restart()
	env.Eventually("the new operator to have asked Ray twice", func() error {
		if next.dashboard.Requests("GET /api/serve") < polls+3 {
			return errors.New("it has not")
		}
		return nil
	})
	if after, sent := versions(), env.requireOnlyModule(next, "b"); after != before || sent != 1 {
		t.Errorf("after a restart the versions are %s, were %s, and the config has been sent %d times", after, before,
			sent)
	}

	env.Delete(harness.Get[rayv1.RayService](env.Namespace, shop))
	harness.AwaitGone[rayv1.RayService](env.Namespace, shop)
	harness.AwaitGone[corev1.Service](env.Namespace, "shop-serve-svc")
	env.AwaitPods(rayv1.LabelCluster, 0)
}

func TestAFailingServeConfigIsRolledBackAndItsSecretIsNotShown(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	operator := env.StartOperator()
	head := env.startShop(shopManifest("", ""), raytest.Options{
		OnDeploy: func(_ string, application *ray.Application) {
			if strings.Contains(string(application.Config), "broken") {
				application.Status = ray.AppDeployFailed
				application.Message = "Traceback:\nValueError: " + shopSecret + " has expired\n"
			}
		},
	})
	env.releaseShop("one", "broken")
	env.awaitShopCondition(rayv1.ConditionRolledBack, rayv1.ReasonDeployFailed)
	env.awaitShop("run again", func(s *rayv1.RayServiceStatuses) bool {
		return s.ActiveServiceStatus.Applications["app"].Status == ray.AppRunning
	})
	if deploys := head.dashboard.Deploys(); len(deploys) != 3 || string(deploys[2]) != string(deploys[0]) {
		t.Errorf("want the first config, the broken one and the first again; got %s", deploys)
	}

	listing, err := env.Kubectl("get", "rayservices")
	env.Must(err)
	want := "rolled back: application app is DEPLOY_FAILED: ValueError: *** has expired"
	if !strings.Contains(listing, want) {
		t.Errorf("kubectl get lacks %q:\n%s", want, listing)
	}
	env.AwaitEvent(shop, "RolledBack")
	shown := fmt.Sprint(harness.Get[rayv1.RayService](env.Namespace, shop).Status, env.Events(shop), operator.Log(),
		harness.Get[rayv1.RayCluster](env.Namespace, head.cluster))
	if strings.Contains(shown, shopSecret) {
		t.Errorf("the secret shows in: %s", shown)
	}
}

func TestAHeadThatHangsLeavesTheServiceUntilItAnswersAgain(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	head := env.startShop(shopManifest("", ""), raytest.Options{})
	for _, step := range []struct {
		fault raytest.Fault
		label string
	}{{raytest.Hang, "false"}, {raytest.None, "true"}} {
		head.proxy.SetFault(step.fault)
		harness.Await(env.Namespace, head.pod.Name, "be labelled "+step.label, func(pod *corev1.Pod) bool {
			return pod.Labels[rayv1.LabelServe] == step.label
		})
	}
}

func TestServicesThatKubeRayMadeAreAdoptedInPlace(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	operator := env.StartOperator()
	head := env.startShop(shopManifest("", ""), raytest.Options{})
	operator.Stop()
	env.Delete(harness.Get[corev1.Secret](env.Namespace, head.cluster+"-serve-config"))
	front := harness.Edit(env.Namespace, "shop-serve-svc", func(service *corev1.Service) {
		delete(service.Labels, rayv1.LabelManaged)
		service.Annotations = map[string]string{"theirs": "kept"}
	})
	conditions := harness.Get[rayv1.RayService](env.Namespace, shop).Status.Conditions
	operator.Start()

	adopted := harness.Await(env.Namespace, front.Name, "be labelled", func(s *corev1.Service) bool {
		return s.Labels[rayv1.LabelManaged] != ""
	})
	if adopted.UID != front.UID || adopted.Spec.ClusterIP != front.Spec.ClusterIP ||
		adopted.Annotations["theirs"] == "" {
		t.Errorf("the Service was not kept: %v", adopted)
	}
	harness.AwaitExists[corev1.Secret](env.Namespace, head.cluster+"-serve-config")
	status := env.awaitShop("rest", func(s *rayv1.RayServiceStatuses) bool { return s.Cause == "" })
	if fmt.Sprint(status.Conditions) != fmt.Sprint(conditions) ||
		status.ActiveServiceStatus.RayClusterName != head.cluster {
		t.Errorf("the status changed to %v", status)
	}
}

func TestObjectsThatOnlyLookLikeAServicesChildrenAreLeftAlone(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.Apply(`
apiVersion: v1
kind: Service
metadata: {name: shop-serve-svc, labels: {ray.io/originated-from-cr-name: shop, ray.io/originated-from-crd: RayService}}
spec: {selector: {app: other}, ports: [{port: 80}]}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: shop-other, labels: {ray.io/originated-from-cr-name: shop, ray.io/originated-from-crd: RayService}}
spec: {headGroupSpec: {template: {spec: {containers: [{name: ray, image: other}]}}}}`)
	theirs := harness.Get[corev1.Service](env.Namespace, "shop-serve-svc")
	env.StartOperator()
	env.Apply(shopManifest("", ""))
	head := env.startPendingHead(raytest.Options{})
	status := env.awaitShopCondition(rayv1.ConditionStalled, "ServiceNameCollision")
	if !strings.Contains(status.Cause, "already exists") {
		t.Errorf("the cause is %q", status.Cause)
	}

	env.editShop(func(spec *rayv1.RayServiceSpec) { spec.Suspend = true })
	env.awaitShopCondition(rayv1.ConditionServiceSuspended, rayv1.ReasonSuspendComplete)
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, head.cluster)
	harness.AwaitGone[corev1.Service](env.Namespace, "shop-head-svc")
	harness.Get[rayv1.RayCluster](env.Namespace, "shop-other")
	if harness.Get[corev1.Service](env.Namespace, theirs.Name).ResourceVersion != theirs.ResourceVersion {
		t.Error("the foreign Service was changed")
	}
}

func TestDeletingAServiceWithOrphaningKeepsItsCluster(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	head := env.startShop(shopManifest("", ""), raytest.Options{})
	env.Delete(harness.Get[rayv1.RayService](env.Namespace, shop),
		client.PropagationPolicy(metav1.DeletePropagationOrphan))
	harness.AwaitGone[rayv1.RayService](env.Namespace, shop)
	env.Consistently("the cluster", time.Second, func() error {
		_, err := harness.TryGet[rayv1.RayCluster](env.Namespace, head.cluster)
		return err
	})
}

func TestTheAPIServerRefusesAnUpgradeThatCouldNeverEnd(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	const options = "type: NewClusterWithIncrementalUpgrade, " +
		"clusterUpgradeOptions: {gatewayClassName: a, intervalSeconds: 1, "
	for strategy, want := range map[string]string{
		"type: Rolling":                                       "upgradeStrategy.type",
		"serveConfigUpdate: Aside":                            "upgradeStrategy.serveConfigUpdate",
		"progressDeadlineSeconds: 0":                          "progressDeadlineSeconds",
		options + "stepSizePercent: 0}":                       "stepSizePercent",
		options + "stepSizePercent: 50, maxSurgePercent: 20}": "must not be above maxSurgePercent",
	} {
		err := env.TryApply(shopManifest("upgradeStrategy: {"+strategy+"}", ""))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a refusal with %q", strategy, err, want)
		}
	}
	const unusedOptions = "clusterUpgradeOptions: {gatewayClassName: a, intervalSeconds: 0, stepSizePercent: 0}"
	env.Apply(shopManifest("upgradeStrategy: {type: NewCluster, "+unusedOptions+"}", ""))
}
