package rayspec

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/fixture"
)

// The expected hashes are stored on running pods and clusters. If one changes, those get replaced.
func TestStoredHashesNeverChange(t *testing.T) {
	spec := func(headPorts string) *rayv1.RayClusterSpec {
		var spec rayv1.RayClusterSpec
		err := yaml.UnmarshalStrict(
			[]byte(`{headGroupSpec: {template: {spec: {containers: [{name: h, image: i, `+headPorts+`}]}}},
			workerGroupSpecs: [{groupName: g, replicas: 3, minReplicas: 0, maxReplicas: 9, priority: 0, numOfHosts: 1,
			rayStartParams: {},
			template: {spec: {tolerations: [{key: k}], containers: [{name: w, image: i}]}}}]}`), &spec)
		if err != nil {
			t.Fatal(err)
		}
		return &spec
	}
	full := &fixture.ClusterWith(t, fixture.EveryFeature, "rayStartParams: {a: b}",
		"resources: {limits: {memory: 1024Mi}}").Spec
	for got, want := range map[string]string{
		RecreateHash(spec("")): "SKGUKV3SF659DUVVI9UFVIHT33MGV7AR",
		KubeRayHash(
			spec("ports: [{name: serve, containerPort: 8000, protocol: TCP}]")): "GTD61JLSQSQDRGFPBQTTVIO0A4C1LKQD",
		TemplateHash(full, Groups(full)[0]): "v1:284678bf4feb181f012b",
		TemplateHash(full, Groups(full)[1]): "v1:78e8e8211653b60b4b54",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheTemplateHashCoversEachThingThatShapesAPod(t *testing.T) {
	seen := map[string][3]string{}
	for _, c := range [][3]string{
		{},
		{"rayVersion: 2.54.0"}, {"authOptions: {mode: token}"}, {"tlsOptions: {enabled: true}"},
		{"gcsFaultToleranceOptions: {}"},
		{"enableInTreeAutoscaling: true"}, {"enableInTreeAutoscaling: true, autoscalerOptions: {image: i}"},
		{"historyServerOptions: {collectorOptions: {image: i}}"},
		{1: "rayStartParams: {a: b}"}, {1: "labels: {a: b}"}, {1: "resources: {a: b}"},
		{2: "env: [{name: a}]"}, {2: "securityContext: {runAsUser: 0}"}, {2: "securityContext: {privileged: false}"},
	} {
		spec := &fixture.ClusterWith(t, c[0], c[1], c[2]).Spec
		hash := TemplateHash(spec, HeadGroup(spec))
		if other, taken := seen[hash]; taken {
			t.Errorf("%q hashes like %q", c, other)
		}
		seen[hash] = c
	}
}

func TestOnlyTheDrainTimeoutShapesPodsAndKubeRayWouldSeeNoNewField(t *testing.T) {
	budget := &rayv1.DisruptionBudget{MinAvailable: new(intstr.FromInt32(1))}
	hashes := func(edit func(*rayv1.RayClusterSpec)) [4]string {
		spec := &fixture.ClusterWith(t, "", "", "").Spec
		edit(spec)
		return [4]string{
			RecreateHash(spec), TemplateHash(spec, Groups(spec)[0]), TemplateHash(spec, Groups(spec)[1]),
			KubeRayHash(spec),
		}
	}
	plain := hashes(func(*rayv1.RayClusterSpec) {})
	if got := hashes(func(spec *rayv1.RayClusterSpec) {
		spec.UpgradeStrategy = &rayv1.RayClusterUpgradeStrategy{RollingUpdate: &rayv1.RollingUpdate{}}
		spec.IdleShutdown, spec.HeadGroupSpec.DisruptionBudget = &rayv1.IdleShutdown{AfterSeconds: 1}, budget
		spec.WorkerGroupSpecs[0].DisruptionBudget, spec.WorkerGroupSpecs[0].DrainTimeoutSeconds = budget, new(int32(0))
	}); got != plain {
		t.Errorf("got %v, want %v", got, plain)
	}
	got := hashes(func(spec *rayv1.RayClusterSpec) { spec.WorkerGroupSpecs[0].DrainTimeoutSeconds = new(int32(1)) })
	if got[0] != plain[0] || got[1] != plain[1] || got[2] == plain[2] || got[3] == plain[3] {
		t.Errorf("got %v from %v, want only the workers' and a service's hash changed", got, plain)
	}
}
