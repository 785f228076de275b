package manifest

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func fromYAML[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

const clusterWithPorts = `
metadata: {name: c}
spec:
  headGroupSpec:
    rayStartParams: {port: "7000", dashboard-port: "9265", metrics-export-port: "9090", ray-client-server-port: "7001"}
    template:
      spec:
        containers:
        - name: ray
          ports: [{containerPort: 7000}, {containerPort: 7001}, {containerPort: 9265},
            {containerPort: 52365}, {name: serve, containerPort: 8001}]
        - {name: exporter, ports: [{containerPort: 9400}]}
  workerGroupSpecs: [{groupName: g, template: {spec: {containers: [{name: ray}]}}}]
`

func TestTheControlPolicyLeavesServeAndMetricsOpen(t *testing.T) {
	cluster := fromYAML[rayv1.RayCluster](t, clusterWithPorts)
	want := fromYAML[networkingv1.NetworkPolicySpec](t, `
podSelector: {matchLabels: {ray.io/cluster: c}}
policyTypes: [Ingress]
ingress:
- from: [{podSelector: {}}]
- from:
  - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: system}}
    podSelector: {matchLabels: {remora.ray.io/operator: "true"}}
  ports: [{port: 9265, protocol: TCP}]
- {}`)
	want.Ingress[2].Ports = tcpPorts(8000, 8001, 8080, 9000, 9090, 9400, 15020, 44217, 44227)
	if diff := cmp.Diff(*want, ControlPolicy(cluster, nil, Options{OperatorNamespace: "system"}).Spec); diff != "" {
		t.Error(diff)
	}
}

func TestTheControlPolicyOpensNothingThatAnotherHasClosed(t *testing.T) {
	for other, want := range map[string]string{
		"{podSelector: {}, policyTypes: [Ingress]}":                                      "no policy",
		"{podSelector: {}, policyTypes: [Egress]}":                                       "",
		"{podSelector: {matchLabels: {app: web}}, policyTypes: [Ingress]}":               "",
		"{podSelector: {matchLabels: {ray.io/node-type: head}}, policyTypes: [Ingress]}": "headgroup",
	} {
		others := []*networkingv1.NetworkPolicy{{Spec: *fromYAML[networkingv1.NetworkPolicySpec](t, other)}}
		leftOut := "no policy"
		if policy := ControlPolicy(fromYAML[rayv1.RayCluster](t, clusterWithPorts), others, Options{}); policy != nil {
			leftOut = ""
			for _, requirement := range policy.Spec.PodSelector.MatchExpressions {
				leftOut += requirement.Values[0]
			}
		}
		if leftOut != want {
			t.Errorf("beside %s: left out %q, want %q", other, leftOut, want)
		}
	}
	for mode, want := range map[string]bool{"DenyAll": false, "DenyAllIngress": false, "DenyAllEgress": true} {
		cluster := fromYAML[rayv1.RayCluster](t, clusterWithPorts+"  networkPolicy: {mode: "+mode+"}")
		if has := ControlPolicy(cluster, nil, Options{}) != nil; has != want {
			t.Errorf("%s: has a control policy: %t", mode, has)
		}
	}
}

func TestTheReplicaPolicyClosesOnlyRandomPorts(t *testing.T) {
	rules := ReplicaPolicy(fromYAML[rayv1.RayCluster](t, clusterWithPorts), nil, Options{}).Spec.Ingress
	for port, want := range map[int32]bool{
		80: true, 9265: true, 15008: true, 32767: true, 32768: false, 44217: true, 60999: false, 61000: true,
	} {
		open := slices.ContainsFunc(rules[1].Ports, func(p networkingv1.NetworkPolicyPort) bool {
			return p.Port != nil && p.Port.IntVal <= port && port <= max(p.Port.IntVal, deref(p.EndPort))
		})
		if open != want {
			t.Errorf("port %d is open: %t", port, open)
		}
	}
}
