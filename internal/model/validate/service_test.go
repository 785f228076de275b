package validate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func incrementalService() *rayv1.RayService {
	group := rayv1.HeadGroupSpec{
		RayStartParams: map[string]string{"num-cpus": "1"},
		Template: corev1.PodTemplateSpec{
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "ray", Image: "ray"}}},
		},
	}
	return &rayv1.RayService{
		ObjectMeta: metav1.ObjectMeta{Name: "shop", Annotations: map[string]string{}},
		Spec: rayv1.RayServiceSpec{
			ServeConfigV2: "applications:\n- import_path: shop:app\n",
			RayClusterSpec: rayv1.RayClusterSpec{
				EnableInTreeAutoscaling: new(true), HeadGroupSpec: group,
				WorkerGroupSpecs: []rayv1.WorkerGroupSpec{{
					GroupName: "cpu", MinReplicas: new(int32(0)), MaxReplicas: new(int32(1)), NumOfHosts: 1,
					RayStartParams: group.RayStartParams, Template: *group.Template.DeepCopy(),
				}},
			},
			UpgradeStrategy: &rayv1.RayServiceUpgradeStrategy{
				Type: new(rayv1.RayServiceIncremental),
				ClusterUpgradeOptions: &rayv1.ClusterUpgradeOptions{
					MaxSurgePercent: new(int32(50)), StepSizePercent: new(int32(50)), IntervalSeconds: new(int32(1)),
					GatewayClassName: "class",
				},
			},
		},
	}
}

func TestAServiceIsRefusedByTheFieldAtFault(t *testing.T) {
	type service = rayv1.RayService
	options := func(s *service) *rayv1.ClusterUpgradeOptions { return s.Spec.UpgradeStrategy.ClusterUpgradeOptions }
	config := func(text string) func(*service) { return func(s *service) { s.Spec.ServeConfigV2 = text } }
	named := func(name string) *corev1.Service { return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}} }
	aliases := func(count int) string {
		return fmt.Sprintf("big: &big %s\napplications: [%s]", strings.Repeat("x", 10_000),
			strings.Repeat("*big,", count))
	}
	for _, tc := range []struct {
		edit func(*service)
		want string
	}{
		{func(s *service) { s.Name = strings.Repeat("a", 48) }, "metadata.name"},
		{func(s *service) { s.Annotations[rayv1.AnnotationInitializingTimeout] = "-5s" }, "initializing-timeout"},
		{
			func(s *service) { s.Spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Containers = nil },
			"rayClusterConfig.headGroupSpec",
		},
		{func(s *service) {
			s.Spec.RayClusterSpec.AuthOptions = &rayv1.AuthOptions{EnableK8sTokenAuth: new(true)}
		}, "not in a RayService"},
		{
			func(s *service) { s.Spec.RayClusterSpec.HeadGroupSpec.HeadService = named("x") },
			"headService.metadata.name",
		},
		{func(s *service) { s.Spec.ServeService = named("shop-head-svc") }, "serveService.metadata.name"},
		{
			func(s *service) { s.Spec.RayClusterSpec.IdleShutdown = &rayv1.IdleShutdown{AfterSeconds: 1} },
			"rayClusterConfig.idleShutdown",
		},
		{func(s *service) { *s.Spec.UpgradeStrategy.Type = "Rolling" }, "upgradeStrategy.type"},
		{func(s *service) { s.Spec.RayClusterSpec.EnableInTreeAutoscaling = nil }, "enableInTreeAutoscaling"},
		{func(s *service) { s.Spec.UpgradeStrategy.ClusterUpgradeOptions = nil }, "clusterUpgradeOptions"},
		{func(s *service) { *options(s).MaxSurgePercent = 0 }, "maxSurgePercent"},
		{func(s *service) { *options(s).StepSizePercent = 0 }, "stepSizePercent"},
		{func(s *service) { *options(s).StepSizePercent = 51 }, "stepSizePercent"},
		{func(s *service) { options(s).IntervalSeconds = nil }, "intervalSeconds"},
		{func(s *service) { options(s).GatewayClassName = "" }, "gatewayClassName"},
		{func(s *service) {
			s.Spec.UpgradeStrategy = nil
			s.Spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{
				{Name: "dashboard", ContainerPort: 8265},
			}
		}, "name a port serve"},
		{config(""), "at least one application"},
		{config("Applications: [{import_path: hunter2}]"), "at least one application"},
		{config("applications:\n- name: hunter2\n\tbad: tab\n"), "spec.serveConfigV2: Invalid value: line 3"},
		{config(aliases(60)), "the limit is 512000"},
		{config(aliases(20_000)), "aliases expanded"},
	} {
		s := incrementalService()
		tc.edit(s)
		config, errs := Service(s, Limits{}, true)
		if got := Message(errs); config != nil || !strings.Contains(got, tc.want) || strings.Contains(got, "hunter2") {
			t.Errorf("got %q, want a refusal with %q and none of the config", got, tc.want)
		}
	}
}

func TestAServeConfigReadsTheSameHoweverItWasSaved(t *testing.T) {
	const want = `{"applications":[{"import_path":"shop:app"}]}`
	for _, text := range []string{
		"applications:\n- import_path: shop:app\n",
		"\ufeffapplications:\r\n  - import_path: shop:app  \r\n",
		"---\n# the shop\napplications: [{import_path: 'shop:app'}]",
		want,
	} {
		s := incrementalService()
		s.Spec.ServeConfigV2 = text
		if got, errs := Service(s, Limits{}, true); string(got) != want {
			t.Errorf("%q gave %s, %v", text, got, errs)
		}
	}
}

func TestTheInitializingTimeoutIsADurationOrSeconds(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"": 0, "90": 90 * time.Second, "1h30m": 90 * time.Minute, "99999999999999": (1<<31 - 1) * time.Second,
	} {
		s := incrementalService()
		s.Annotations[rayv1.AnnotationInitializingTimeout] = text
		if got, err := InitializingTimeout(s); got != want || err != nil {
			t.Errorf("%q gave %s, %v", text, got, err)
		}
	}
}
