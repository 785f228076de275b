package packaging

import (
	"os"
	"path/filepath"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/remora-ray/remora/test/harness"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// release holds rendered objects by "Kind namespace/name".
type release map[string]*unstructured.Unstructured

const withoutServer = "--set=server.enabled=false"

func template(t *testing.T, values string) (string, error) {
	t.Helper()
	return templateChart(t, "remora", values)
}

func templateChart(t *testing.T, chart, values string, flags ...string) (string, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "values.yaml")
	must(t, os.WriteFile(file, []byte(values), 0o600))
	return harness.Template(t.Context(), chart, "ops", append([]string{"--values", file}, flags...)...)
}

func render(t *testing.T, values string, flags ...string) release {
	t.Helper()
	return renderChart(t, "remora", values, flags...)
}

func renderChart(t *testing.T, chart, values string, flags ...string) release {
	t.Helper()
	manifests, err := templateChart(t, chart, values, flags...)
	must(t, err)
	objects, err := harness.Decode(manifests)
	must(t, err)
	r := release{}
	for _, object := range objects {
		r[object.GetKind()+" "+object.GetNamespace()+"/"+object.GetName()] = object
	}
	return r
}

func (r release) decode(t *testing.T, key string, into any) {
	t.Helper()
	if r[key] == nil {
		t.Fatalf("the chart made no %s", key)
	}
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(r[key].Object, into, true))
}

func (r release) deployment(t *testing.T) (deployment appsv1.Deployment) {
	t.Helper()
	r.decode(t, "Deployment ops/remora", &deployment)
	return deployment
}
