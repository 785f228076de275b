package crds

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func shippedSchemas(t *testing.T) map[string]any {
	t.Helper()
	schemas := map[string]any{}
	err := each(func(text []byte) error {
		var crd struct {
			Spec struct {
				Names    struct{ Kind string }
				Versions []struct{ Schema struct{ OpenAPIV3Schema any } }
			}
		}
		err := yaml.Unmarshal(text, &crd)
		schemas["io.ray.v1."+crd.Spec.Names.Kind] = crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return schemas
}

func TestWhatOlderCRDsLackIsNamed(t *testing.T) {
	schemas := shippedSchemas(t)
	var want Gaps
	for _, step := range []struct {
		remove, gap string
		fatal       bool
	}{
		{},
		{
			"RayCluster properties spec properties workerGroupSpecs items properties suspend",
			"RayCluster.spec.workerGroupSpecs.suspend", false,
		},
		{"RayJob properties status properties head", "RayJob.status.head", true},
		{"RayCronJob", "RayCronJob", true},
	} {
		if step.gap != "" {
			unstructured.RemoveNestedField(schemas, strings.Fields("io.ray.v1."+step.remove)...)
			want = append(want, step.gap)
		}
		document, _ := json.Marshal(map[string]any{"components": map[string]any{"schemas": schemas}})
		got, err := missingFrom(document)
		if diff := cmp.Diff(want, got); err != nil || diff != "" || got.Fatal() != step.fatal {
			t.Errorf("without %q: error %v, fatal %t (-want +got):\n%s", step.gap, err, got.Fatal(), diff)
		}
	}
}
