package packaging

import (
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/remora-ray/remora/test/harness"
)

func TestValuesWrittenForKubeRayInstallRemora(t *testing.T) {
	r := render(t, `
fullnameOverride: remora
image: {repository: mirror.example/kuberay/operator, tag: v1.7.0}
featureGates: [{name: RayCronJob, enabled: false}]
kubeClient: {qps: 100.0, burst: 200}
env:`)
	container := r.deployment(t).Spec.Template.Spec.Containers[0]
	if container.Image != "remora/operator:dev" ||
		!slices.Contains(container.Args, "--submitter-image=remora/submitter:dev") {
		t.Errorf("it runs %s with %v", container.Image, container.Args)
	}
	if r["ClusterRole /rayjob-editor-role"] == nil {
		t.Error("users' bindings would lose their role")
	}
}

func TestASingleNamespaceInstallHasNoClusterWideObject(t *testing.T) {
	objects := render(t, `
singleNamespaceInstall: true
metrics: {prometheusRule: {enabled: true}, dashboard: {enabled: true}}`)
	if len(objects) == 0 {
		t.Fatal("the chart made nothing")
	}
	for key := range objects {
		if !strings.Contains(key, " ops/") {
			t.Errorf("it has %s", key)
		}
	}
}

func TestTheCRDHookMayChangeOurCRDsAlone(t *testing.T) {
	r := render(t, `{crds: {upgrade: true}, imagePullSecrets: [{name: registry}]}`)
	var role rbacv1.ClusterRole
	r.decode(t, "ClusterRole /remora-crds.ops", &role)
	if len(role.Rules) != 1 || !slices.Equal(role.Rules[0].ResourceNames, crdNames(t)) {
		t.Errorf("its rules are %v", role.Rules)
	}
	var job batchv1.Job
	r.decode(t, "Job ops/remora-crds", &job)
	pod := job.Spec.Template.Spec
	if len(pod.ImagePullSecrets) != 1 ||
		pod.Containers[0].Image != r.deployment(t).Spec.Template.Spec.Containers[0].Image {
		t.Errorf("its pod is %+v", pod)
	}
}

func TestInstallYAMLHoldsAWholeInstallAndNothingOfHelms(t *testing.T) {
	text, err := harness.Run(t.Context(), harness.Path("hack/release"), "install-yaml")
	must(t, err)
	objects, err := harness.Decode(text)
	must(t, err)
	kinds := map[string]int{}
	for _, object := range objects {
		kinds[object.GetKind()]++
	}
	if objects[0].GetKind() != "Namespace" || kinds["CustomResourceDefinition"] != len(crdNames(t)) ||
		kinds["Deployment"] != 2 || strings.Contains(text, "Helm") {
		t.Errorf("it holds %v", kinds)
	}
}
