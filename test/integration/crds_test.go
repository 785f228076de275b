package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// manifestsWithContainer returns a small manifest of each kind whose head has that container.
func manifestsWithContainer(container string) map[string]string {
	cluster := `{headGroupSpec: {template: {spec: {containers: [` + container + `]}}}}`
	job := `{entrypoint: "true", rayClusterSpec: ` + cluster + `}`
	manifests := map[string]string{
		"RayCluster": cluster,
		"RayJob":     job,
		"RayService": `{rayClusterConfig: ` + cluster + `}`,
		"RayCronJob": `{schedule: "@daily", jobTemplate: ` + job + `}`,
	}
	for kind, spec := range manifests {
		manifests[kind] = "apiVersion: ray.io/v1\nkind: " + kind + "\nmetadata: {name: small}\nspec: " + spec
	}
	return manifests
}

func kubectlApply(t *testing.T, env *Env, manifest string) error {
	t.Helper()
	file := filepath.Join(t.TempDir(), "manifest.yaml")
	env.Must(os.WriteFile(file, []byte(manifest), 0o600))
	_, err := env.Kubectl("apply", "--filename", file)
	return err
}

func TestCRDsInstallWithClientSideApply(t *testing.T) {
	env := NewEnv(t)
	_, err := env.Kubectl("apply", "--server-side=false", "--filename", "charts/remora/crds")
	env.Must(err)
	for _, plural := range []string{"rayclusters", "rayjobs", "rayservices", "raycronjobs", "tickets.remora"} {
		annotations, err := env.Kubectl("get", "crd", plural+".ray.io", "--output=jsonpath={.metadata.annotations}")
		env.Must(err)
		if !strings.Contains(annotations, corev1.LastAppliedConfigAnnotation) {
			t.Errorf("%s was not applied client-side", plural)
		}
	}
}

func TestATypoInAPodTemplateIsRefused(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	for kind, manifest := range manifestsWithContainer(
		`{name: ray, image: ray, resources: {limits: {cpu: 1, memory: 1Gi}}}`) {
		if err := kubectlApply(t, env, manifest); err != nil {
			t.Errorf("%s without a typo: %v", kind, err)
		}
	}
	for container, field := range map[string]string{
		`{name: ray, image: ray, resources: {limts: {cpu: 1}}}`:       "resources.limts",
		`{name: ray, image: ray, resources: {limits: {memory: 1GB}}}`: "limits.memory",
		`{name: ray, image: ray, resources: {limits: {cpu: true}}}`:   "limits.cpu",
	} {
		for kind, manifest := range manifestsWithContainer(container) {
			if err := env.TryApply(manifest); err == nil || !strings.Contains(err.Error(), field) {
				t.Errorf("%s with %s: want an error that names %s, got %v", kind, container, field, err)
			}
		}
	}
}

func TestV1alpha1ManifestsStillApplyAndLoseNoField(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.Must(kubectlApply(t, env, `
apiVersion: ray.io/v1alpha1
kind: RayCluster
metadata: {name: old}
spec:
  authOptions: {mode: token}
  headGroupSpec:
    template:
      metadata: {labels: {team: a}}
      spec: {containers: [{name: ray, image: ray, ports: [{containerPort: 8265}]}]}
`))
	spec := harness.Get[rayv1.RayCluster](env.Namespace, "old").Spec
	if spec.AuthOptions == nil || spec.HeadGroupSpec.Template.Labels["team"] != "a" {
		t.Errorf("fields were lost: %+v", spec)
	}
	if protocol := spec.HeadGroupSpec.Template.Spec.Containers[0].Ports[0].Protocol; protocol != corev1.ProtocolTCP {
		t.Errorf("the port's protocol = %q, want the default", protocol)
	}
}
