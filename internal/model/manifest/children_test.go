package manifest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/test/fixture"
)

func TestTheHeadServicesPorts(t *testing.T) {
	for _, c := range []struct {
		group, container string
		custom           []corev1.ServicePort
		want             string
	}{
		{want: "client:10001 dashboard:8265 gcs-server:6379 metrics:8080 serve:8000"},
		{
			group: "rayStartParams: {port: '1', dashboard-port: '2', metrics-export-port: '3'}",
			want:  "client:10001 dashboard:2 gcs-server:1 metrics:3 serve:8000",
		},
		{container: "ports: [{containerPort: 9}]", want: "9-port:9 metrics:8080"},
		{container: "ports: [{name: web, containerPort: 8080}]", want: "web:8080"},
		{
			custom: []corev1.ServicePort{{Name: "dashboard", Port: 80}, {Name: "http", Port: 8000}},
			want:   "dashboard:80 http:8000 client:10001 gcs-server:6379 metrics:8080",
		},
	} {
		cluster := fixture.ClusterWith(t, "", c.group, c.container)
		if c.custom != nil {
			cluster.Spec.HeadGroupSpec.HeadService = &corev1.Service{Spec: corev1.ServiceSpec{Ports: c.custom}}
		}
		var got []string
		for _, port := range HeadService(cluster, nil, Options{}).Spec.Ports {
			got = append(got, fmt.Sprint(port.Name, ":", port.Port))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("got %v, want %s", got, c.want)
		}
	}
}

func TestLongNamesAreClippedAsKubeRayClipsThem(t *testing.T) {
	cluster := fixture.ClusterWith(t, "authOptions: {mode: token}", "", "")
	cluster.Name = "abc9" + strings.Repeat("x", 49)
	for got, want := range map[string]string{
		rayspec.TokenSecretName(cluster):                   "r" + strings.Repeat("x", 49),
		headOf(cluster, Options{}).GenerateName:            cluster.Name[:50] + "-head-",
		rayspec.WorkerPodPrefix("c", "Big"):                "c-big-worker-",
		rayspec.CleanupJobName(cluster):                    strings.Repeat("x", 49) + "-redis-cleanup",
		headOf(cluster, Options{FixedHeadName: true}).Name: cluster.Name[:50] + "-head",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}

	cluster.Spec.HeadGroupSpec.Template.Spec.ServiceAccountName = "1-mine"
	if subject := AutoscalerBinding(cluster).Subjects[0].Name; subject != "1-mine" {
		t.Errorf("the user's account became %q", subject)
	}
	for length := 1; length <= 63; length++ {
		cluster.Namespace = strings.Repeat("n", length)
		if name := Route(cluster).GetName(); len(validation.IsDNS1035Label(name)) > 0 {
			t.Errorf("in a namespace of %d characters the Route is %q", length, name)
		}
	}
}

func TestTheAutoscalerMayWriteOnlyItsOwnCluster(t *testing.T) {
	for _, rule := range AutoscalerRole(fixture.ClusterWith(t, "rayVersion: 2.54.0", "", "")).Rules {
		if slices.Contains(rule.Verbs, "patch") && !slices.Equal(rule.ResourceNames, []string{"c"}) {
			t.Errorf("too wide: %v", rule)
		}
	}
	resizes := func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "pods/resize") }
	for limits, want := range map[string]bool{"": false, `{"groups": {}}`: true} {
		cluster := fixture.ClusterWith(t, "", "", "")
		cluster.Annotations = map[string]string{"ray.io/ippr": limits}
		if got := slices.ContainsFunc(AutoscalerRole(cluster).Rules, resizes); got != want {
			t.Errorf("with the annotation %q, it may resize pods = %t", limits, got)
		}
	}
}

func TestTheIngressGetsTheUsersAnnotationsAndNotKubectls(t *testing.T) {
	cluster := fixture.ClusterWith(t, "", "", "")
	cluster.Annotations = map[string]string{
		annotationIngressClass: "nginx", "nginx/x": "y", corev1.LastAppliedConfigAnnotation: "a password",
	}
	ingress := Ingress(cluster)
	diff := cmp.Diff(map[string]string{"nginx/x": "y"}, ingress.Annotations)
	if diff != "" || *ingress.Spec.IngressClassName != "nginx" {
		t.Error(diff, ingress.Spec.IngressClassName)
	}
}

func TestAGroupsOwnNetworkRulesReplaceTheWorkers(t *testing.T) {
	cluster := fixture.ClusterWith(t,
		`networkPolicy: {mode: DenyAllIngress, worker: {ingressRules: [{ports: [{port: 1}]}]},
		workerGroups: [{groupName: g, ingressRules: [{ports: [{port: 2}]}]}]}`, "", "")
	cluster.Labels = map[string]string{rayv1.LabelSubmissionMode: "K8sJobMode"}
	cluster.OwnerReferences = ControlledBy(rayv1.KindRayJob, cluster)
	for i, port := range []int32{8265, 2} {
		spec := NetworkPolicies(cluster, Options{})[i].Spec
		if len(spec.PolicyTypes) != 1 || len(spec.Ingress) != 2 || spec.Ingress[1].Ports[0].Port.IntVal != port {
			t.Errorf("want port %d open, got %v", port, spec)
		}
	}
}

func TestTheCleanupPodIsMinimal(t *testing.T) {
	cluster := fixture.ClusterWith(t,
		strings.Replace(fixture.EveryFeature, "redisAddress: redis",
			"redisAddress: redis, cleanupResources: {requests: {cpu: 3}}", 1), "",
		"startupProbe: {}, resources: {limits: {nvidia.com/gpu: 8}}, volumeMounts: [{name: certs, mountPath: "+
			"/certs}, {name: disk, mountPath: /disk}]")
	template := &cluster.Spec.HeadGroupSpec.Template.Spec
	template.InitContainers, template.NodeSelector = []corev1.Container{{Name: "slow"}},
		map[string]string{"pool": "gpu"}
	template.Volumes = []corev1.Volume{
		{Name: "certs", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{}}},
		{
			Name:         "disk",
			VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}},
		},
	}
	pod := CleanupJob(cluster, Options{}, 300).Spec.Template.Spec
	only := &pod.Containers[0]
	if len(pod.Containers) != 1 || len(pod.InitContainers)+len(pod.NodeSelector) > 0 || only.StartupProbe != nil ||
		!slices.Equal(mountedVolumes(only), []string{"certs"}) || rayspec.FindEnv(only.Env, "RAY_AUTH_TOKEN") != nil {
		t.Errorf("got %+v", pod)
	}
	if diff := cmp.Diff(*cluster.Spec.GcsFaultToleranceOptions.CleanupResources, only.Resources); diff != "" {
		t.Error(diff)
	}
}
