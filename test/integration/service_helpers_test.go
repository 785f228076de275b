package integration

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/test/harness"
)

const (
	shop       = "shop"
	shopSecret = "hf_0123456789"
)

func shopConfig(module string) string {
	return fmt.Sprintf("applications: [{name: app, import_path: '%s:app', runtime_env: {env_vars: {HF: %s}}}]",
		module, shopSecret)
}

// shopManifest takes more fields for the spec and for its cluster, each in YAML's flow style.
func shopManifest(spec, cluster string) string {
	const group = `rayStartParams: {num-cpus: "1"}, template: {spec: {containers: [{name: ray, image: one}]}}`
	return fmt.Sprintf(`
apiVersion: ray.io/v1
kind: RayService
metadata: {name: shop}
spec: {serveConfigV2: %q, rayClusterDeletionDelaySeconds: 0,
  rayClusterConfig: {rayVersion: 2.54.0, headGroupSpec: {%s},
    workerGroupSpecs: [{groupName: cpu, maxReplicas: 2, %[2]s}], %s}, %s}
`, shopConfig("a"), group, cluster, spec)
}

func (e *Env) editShop(edit func(*rayv1.RayServiceSpec)) {
	e.T.Helper()
	harness.Edit(e.Namespace, shop, func(service *rayv1.RayService) { edit(&service.Spec) })
}

func (e *Env) releaseShop(image, module string) {
	e.T.Helper()
	e.editShop(func(spec *rayv1.RayServiceSpec) {
		spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Containers[0].Image = image
		spec.ServeConfigV2 = shopConfig(module)
	})
}

func (e *Env) awaitShop(what string, done func(*rayv1.RayServiceStatuses) bool) *rayv1.RayServiceStatuses {
	e.T.Helper()
	return e.AwaitService(shop, what, done)
}

func (e *Env) awaitShopCondition(conditionType, reason string) *rayv1.RayServiceStatuses {
	e.T.Helper()
	what := fmt.Sprintf("be %s for the reason %s", conditionType, reason)
	return e.awaitShop(what, func(s *rayv1.RayServiceStatuses) bool {
		condition := meta.FindStatusCondition(s.Conditions, conditionType)
		return condition != nil && condition.Status == metav1.ConditionTrue && condition.Reason == reason
	})
}

// serveHead is a head pod, with fakes in the place of its dashboard and its Serve proxy.
type serveHead struct {
	cluster          string
	pod              corev1.Pod
	dashboard, proxy *raytest.Dashboard
}

// startPendingHead waits for a pending cluster, and plays its head.
func (e *Env) startPendingHead(options raytest.Options) *serveHead {
	e.T.Helper()
	status := e.awaitShop("name a cluster", func(s *rayv1.RayServiceStatuses) bool {
		return s.PendingServiceStatus.RayClusterName != ""
	})
	head := &serveHead{cluster: status.PendingServiceStatus.RayClusterName}
	head.pod = *e.RunPod(e.AwaitPods("ray.io/node-type=head,ray.io/cluster="+head.cluster, 1)[0].Name)
	if token, err := harness.TryGet[corev1.Secret](e.Namespace, head.cluster); err == nil {
		options.Token = string(token.Data["auth_token"])
	}
	options.Address = head.pod.Status.PodIP + ":8265"
	head.dashboard = raytest.Start(e.T, options)
	head.proxy = raytest.Start(e.T, raytest.Options{Address: head.pod.Status.PodIP + ":8000"})
	e.ReadyPod(head.pod.Name)
	return head
}

// publishEndpoint does what the EndpointSlice controller would, once a Service selects the head.
func (e *Env) publishEndpoint(service string, head *serveHead) {
	e.T.Helper()
	selecting := harness.Await(e.Namespace, service, "select "+head.cluster, func(s *corev1.Service) bool {
		return s.Spec.Selector[rayv1.LabelCluster] == head.cluster
	})
	e.Apply(fmt.Sprintf(`
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: %s, labels: {%s: %[1]s, ray.io/serve: %[3]s}}
addressType: IPv4
endpoints: [{addresses: [192.0.2.1], conditions: {ready: true}, targetRef: {kind: Pod, name: %s, uid: %s}}]
`, service, discoveryv1.LabelServiceName, selecting.Labels[rayv1.LabelServe], head.pod.Name, head.pod.UID))
}

func (e *Env) startShop(manifest string, options raytest.Options) *serveHead {
	e.T.Helper()
	e.Apply(manifest)
	head := e.startPendingHead(options)
	e.publishEndpoint("shop-serve-svc", head)
	e.awaitShopCondition(rayv1.ConditionReady, rayv1.ReasonNonZeroServeEndpoints)
	return head
}

// requireOnlyModule checks that a head was sent configs of this module alone, and returns how many.
func (e *Env) requireOnlyModule(head *serveHead, module string) int {
	e.T.Helper()
	deploys := head.dashboard.Deploys()
	if len(deploys) == 0 {
		e.T.Fatalf("%s was sent no config, want the module %s", head.cluster, module)
	}
	for _, body := range deploys {
		if !strings.Contains(string(body), `"`+module+`:app"`) {
			e.T.Errorf("%s was sent %s, want only the module %s", head.cluster, body, module)
		}
	}
	return len(deploys)
}
