package manifest

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func shopService() *rayv1.RayService {
	template := func(container corev1.Container) corev1.PodTemplateSpec {
		return corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}}
	}
	ports := []corev1.ContainerPort{{Name: "serve", ContainerPort: 8000, Protocol: corev1.ProtocolTCP}}
	return &rayv1.RayService{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "shop"},
		Spec: rayv1.RayServiceSpec{RayClusterSpec: rayv1.RayClusterSpec{
			Suspend: new(false),
			HeadGroupSpec: rayv1.HeadGroupSpec{
				Template: template(corev1.Container{Name: "h", Image: "i", Ports: ports}),
			},
			WorkerGroupSpecs: []rayv1.WorkerGroupSpec{{
				GroupName: "g", Replicas: new(int32(2)), MaxReplicas: new(int32(3)), Priority: new(int32(0)),
				NumOfHosts:     1,
				RayStartParams: map[string]string{}, Template: template(corev1.Container{Name: "w", Image: "i"}),
			}},
		}},
	}
}

func TestAServicesClusterCarriesKubeRaysAnnotationsAndNotTheServeConfig(t *testing.T) {
	service := shopService()
	service.Annotations = map[string]string{"team": "a", corev1.LastAppliedConfigAnnotation: "serveConfigV2"}
	want := map[string]string{
		"team": "a", "ray.io/kuberay-version": "v1.7.0", "ray.io/num-worker-groups": "1",
		// As KubeRay v1.7.0 hashes this spec.
		"ray.io/hash-without-replicas-and-workers-to-delete": "GTD61JLSQSQDRGFPBQTTVIO0A4C1LKQD",
	}
	group := &service.Spec.RayClusterSpec.WorkerGroupSpecs[0]
	group.Replicas, group.MinReplicas = new(int32(5)), new(int32(2))
	cluster := ServiceCluster(service, "shop-abcde", true)
	if diff := cmp.Diff(want, cluster.Annotations); diff != "" {
		t.Errorf("annotations (-want +got):\n%s", diff)
	}
	if deref(cluster.Spec.WorkerGroupSpecs[0].Replicas) != 2 || *group.Replicas != 5 {
		t.Error("want replicas at their minimum in the cluster, and only there")
	}
}

func TestAUsersServePortsReplaceTheHeadsByName(t *testing.T) {
	serve := corev1.ServicePort{Name: "serve", Port: 80, TargetPort: intstr.FromInt32(8000)}
	other := corev1.ServicePort{Name: "other", Port: 81}
	for name, tc := range map[string]struct {
		head []string
		want []corev1.ServicePort
	}{
		"the head has serve ports": {
			[]string{"serve", "serve-grpc"}, []corev1.ServicePort{serve, {Name: "serve-grpc", Port: 8001}},
		},
		"it has none": {[]string{"dashboard"}, []corev1.ServicePort{serve, other}},
	} {
		service := shopService()
		service.Spec.ServeService = &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{serve, other}}}
		head := &service.Spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Containers[0]
		head.Ports = nil
		for i, port := range tc.head {
			head.Ports = append(head.Ports, corev1.ContainerPort{Name: port, ContainerPort: 8000 + int32(i)})
		}
		got := StableServeService(service, ServiceCluster(service, "shop-abcde", false))
		if diff := cmp.Diff(tc.want, got.Spec.Ports); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestARouteKeepsAUsersRulesAndLeadsEachOfThemToTheClusters(t *testing.T) {
	service := shopService()
	route := HTTPRoute(service, nil, []Backend{{"shop-aaaaa-serve-svc", 8000, 100}})
	foreign := gatewayv1.HTTPRouteRule{BackendRefs: make([]gatewayv1.HTTPBackendRef, 1)}
	foreign.BackendRefs[0].Name = "shop-beta-bbbbb-serve-svc"
	route.Spec.Hostnames = []gatewayv1.Hostname{"shop.example"}
	route.Spec.Rules = []gatewayv1.HTTPRouteRule{foreign, route.Spec.Rules[0], *route.Spec.Rules[0].DeepCopy()}

	split := []Backend{{"shop-aaaaa-serve-svc", 8000, 75}, {"shop-ccccc-serve-svc", 9000, 25}}
	got := HTTPRoute(service, route, split)
	if diff := cmp.Diff(split, RouteBackends(service, got)); diff != "" {
		t.Errorf("backends (-want +got):\n%s", diff)
	}
	want := route.DeepCopy()
	want.Spec.Rules[1].BackendRefs, want.Spec.Rules[2].BackendRefs = got.Spec.Rules[1].BackendRefs,
		got.Spec.Rules[1].BackendRefs
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the route (-want +got):\n%s", diff)
	}
}
