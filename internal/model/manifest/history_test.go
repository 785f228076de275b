package manifest

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/test/fixture"
)

var withHistory = Options{HistoryServer: &history.Server{Namespace: "system", Service: "history"}}

func TestPodsPushTheirEventsUnderTheirNameAndKey(t *testing.T) {
	const buffer = "RAY_DASHBOARD_AGGREGATOR_AGENT_MAX_EVENT_BUFFER_SIZE"
	cluster := fixture.ClusterWith(t, "", "", "env: [{name: "+buffer+", value: '7'}]")
	for _, pod := range []*corev1.Pod{headOf(cluster, withHistory), workerOf(cluster, withHistory)} {
		ray := &pod.Spec.Containers[0]
		for name, want := range map[string]string{
			envExportAddress: "http://history.system.svc.cluster.local:8084" +
				"/events/ns/$(RAY_CLOUD_INSTANCE_ID)/$(REMORA_EVENTS_KEY)",
			"RAY_enable_ray_event": "true", "RAY_enable_core_worker_ray_event_to_aggregator": "true",
			"RAY_DASHBOARD_AGGREGATOR_AGENT_MAX_EVENT_SEND_BATCH_SIZE": "2000", buffer: "7",
		} {
			if got := deref(rayspec.FindEnv(ray.Env, name)).Value; got != want {
				t.Errorf("%s is %q, want %q", name, got, want)
			}
		}
		names := envNames(ray)
		earlier := names[:slices.Index(names, envExportAddress)]
		if !slices.Contains(earlier, envEventsKey) || !slices.Contains(earlier, rayspec.EnvInstanceID) {
			t.Errorf("the address comes before its parts: %v", names)
		}
	}
}

func TestPodsThatCannotOrMustNotPushStayAsTheyAre(t *testing.T) {
	unrecorded, sidecar := fixture.ClusterWith(t, "", "", ""), fixture.ClusterWith(t, "", "", "")
	unrecorded.Annotations = map[string]string{history.AnnotationRecord: "false"}
	head := &sidecar.Spec.HeadGroupSpec.Template.Spec
	head.Containers = append(head.Containers, corev1.Container{Name: rayspec.CollectorContainer})
	for name, cluster := range map[string]*rayv1.RayCluster{
		"not recorded":     unrecorded,
		"a user's sidecar": sidecar,
		"an old Ray":       fixture.ClusterWith(t, "rayVersion: 2.51.0", "", ""),
		"a collector":      fixture.ClusterWith(t, "historyServerOptions: {collectorOptions: {image: c}}", "", ""),
		"its own address":  fixture.ClusterWith(t, "", "", "env: [{name: "+envExportAddress+", value: x}]"),
	} {
		if diff := cmp.Diff(headOf(cluster, Options{}), headOf(cluster, withHistory)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestNetworkPoliciesLetHistoryThrough(t *testing.T) {
	const server = `[{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: system}},
		podSelector: {matchLabels: {remora.ray.io/server: "true"}}}]`
	requireAdmits := func(policy *networkingv1.NetworkPolicy, from string, ports ...int32) {
		t.Helper()
		want := fromYAML[networkingv1.NetworkPolicyIngressRule](t, "from: "+from)
		want.Ports = tcpPorts(ports...)
		if diff := cmp.Diff(*want, policy.Spec.Ingress[1]); diff != "" {
			t.Errorf("%s: %s", policy.Name, diff)
		}
	}
	cluster := fixture.ClusterWith(t, "", "", "")
	cluster.Spec.WorkerGroupSpecs[0].RayStartParams = map[string]string{"dashboard-agent-listen-port": "7000"}
	requireAdmits(ControlPolicy(cluster, nil, withHistory), server, 7000, 8265, 52365)
	requireAdmits(ReplicaPolicy(cluster, nil, withHistory), server, 7000, 8265, 52365)

	cluster.Spec.NetworkPolicy = fixture.ClusterWith(t, "networkPolicy: {mode: DenyAll}", "", "").Spec.NetworkPolicy
	requireAdmits(NetworkPolicies(cluster, withHistory)[0], server, 8265, 52365)
	requireAdmits(NetworkPolicies(cluster, withHistory)[1], server, 7000)

	proxied := withHistory
	proxied.CallsThroughAPIServer = true
	worker := NetworkPolicies(cluster, proxied)[1]
	requireAdmits(worker, "[{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]", 7000)
	egress := fromYAML[networkingv1.NetworkPolicyEgressRule](t, "to: "+server)
	egress.Ports = tcpPorts(8084)
	if diff := cmp.Diff(*egress, worker.Spec.Egress[1]); diff != "" {
		t.Error(diff)
	}

	cluster.Annotations = map[string]string{history.AnnotationRecord: "false"}
	plain, unrecorded := NetworkPolicies(cluster, Options{}), NetworkPolicies(cluster, withHistory)
	requireAdmits(unrecorded[0], server, 8265) // For packages.
	unrecorded[0].Spec.Ingress = slices.Delete(unrecorded[0].Spec.Ingress, 1, 2)
	if diff := cmp.Diff(plain, unrecorded); diff != "" {
		t.Error(diff)
	}
}
