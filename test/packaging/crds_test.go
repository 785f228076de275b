package packaging

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/internal/shared/crds"
	"github.com/remora-ray/remora/test/harness"
)

var plurals = []string{"rayclusters", "rayjobs", "rayservices", "raycronjobs", "rayclusterpools"}

func groupOf(plural string) string {
	if plural == "rayclusterpools" {
		return "remora.ray.io"
	}
	return "ray.io"
}

func readCRD(t *testing.T, plural string) (crd apiextensionsv1.CustomResourceDefinition) {
	t.Helper()
	file := "ray.io_" + plural
	if plural == "rayclusterpools" {
		file = "pools"
	}
	text, err := os.ReadFile(harness.Path("charts/remora/crds/" + file + ".yaml"))
	must(t, err)
	must(t, yaml.UnmarshalStrict(text, &crd))
	return crd
}

// crdNames lists, in order, what `remora crds` prints and applies.
func crdNames(t *testing.T) (names []string) {
	t.Helper()
	var text strings.Builder
	must(t, crds.Print(&text))
	objects, err := harness.Decode(text.String())
	must(t, err)
	for _, object := range objects {
		names = append(names, object.GetName())
	}
	return names
}

func TestEachCRDFitsClientSideApplyWithRoomToGrow(t *testing.T) {
	// Enough for about sixty more fields, each with a description.
	const room = 16000
	for _, plural := range plurals {
		applied, err := json.Marshal(readCRD(t, plural))
		must(t, err)
		free := validation.TotalAnnotationSizeLimitB - len(applied)
		t.Logf("%s: %d bytes, %d free", plural, len(applied), free)
		if free < room {
			t.Errorf("%s leaves %d bytes of kubectl's annotation free, want %d", plural, free, room)
		}
	}
}

func TestV1IsStoredAndV1alpha1IsServedAsDeprecated(t *testing.T) {
	type version struct{ Served, Storage, Deprecated, Status bool }
	for _, plural := range plurals {
		want := map[string]version{"v1": {Served: true, Storage: true, Status: true}}
		if plural == "rayclusterpools" {
			want = map[string]version{"v1alpha1": want["v1"]}
		} else if plural != "raycronjobs" {
			want["v1alpha1"] = version{Served: true, Deprecated: true, Status: true}
		}
		got := map[string]version{}
		for _, v := range readCRD(t, plural).Spec.Versions {
			got[v.Name] = version{
				v.Served, v.Storage, v.Deprecated, v.Subresources != nil && v.Subresources.Status != nil,
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", plural, diff)
		}
	}
}

func TestKubectlCanExplainEveryFieldOfSpecAndStatus(t *testing.T) {
	for _, plural := range plurals {
		root := readCRD(t, plural).Spec.Versions[0].Schema.OpenAPIV3Schema
		for _, part := range []string{"spec", "status"} {
			for name, field := range root.Properties[part].Properties {
				if field.Description == "" {
					t.Errorf("%s: %s.%s has no description", plural, part, name)
				}
			}
		}
	}
}

func TestNeitherArgoCDNorFluxMayPruneACRD(t *testing.T) {
	for _, plural := range plurals {
		marks := readCRD(t, plural).Annotations
		argo, flux := marks["argocd.argoproj.io/sync-options"], marks["kustomize.toolkit.fluxcd.io/prune"]
		if argo != "Prune=false,Delete=false" || flux != "disabled" {
			t.Errorf("%s has the annotations %v", plural, marks)
		}
	}
}
