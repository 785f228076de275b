package manifest

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
)

var awkwardTexts = []string{
	"", "a b", `it's "so"`, `$(HOME) $$ $A ${B} $`, "`id`\\", "a\nb\x00", `\&\& '&&' "`, "größe",
}

// asTheKubeletExpands reads $$ as $, and fails on a reference, which it might replace.
func asTheKubeletExpands(t *testing.T, text string) string {
	t.Helper()
	parts := strings.Split(text, "$$")
	for _, part := range parts {
		if strings.Contains(part, "$(") {
			t.Fatalf("the kubelet would expand a reference in %q", text)
		}
	}
	return strings.Join(parts, "$")
}

func FuzzAJobsTextReachesItsSubmitterUnchanged(f *testing.F) {
	for _, text := range awkwardTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return // The API server stores no such string.
		}
		container := &corev1.Container{Image: "ray"}
		runSubmitter(&corev1.PodSpec{}, container,
			ray.Submission{Entrypoint: text, Metadata: map[string]string{text: text}}, SubmitterOptions{})
		value := func(name string) string { return asTheKubeletExpands(t, rayspec.FindEnv(container.Env, name).Value) }
		var metadata map[string]string
		err := json.Unmarshal([]byte(value("REMORA_METADATA_JSON")), &metadata)
		entrypoint := value("REMORA_ENTRYPOINT")
		if err != nil || entrypoint != text || len(metadata) != 1 || metadata[text] != text {
			t.Errorf("%q became %q and %q: %v", text, entrypoint, metadata, err)
		}
	})
}

func FuzzAResourcesNameReachesRayStartUnchanged(f *testing.F) {
	for _, name := range awkwardTexts {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if !utf8.ValidString(name) {
			return
		}
		params := map[string]string{}
		setCustomResources(params, map[string]float64{name: 2})
		parts := strings.Split(asTheKubeletExpands(t, params["resources"]), "'")
		if len(parts) != 3 || parts[0] != "" || parts[2] != "" {
			t.Fatalf("%s is not one quoted word", params["resources"])
		}
		var resources map[string]float64
		err := json.Unmarshal([]byte(parts[1]), &resources)
		if err != nil || len(resources) != 1 || resources[name] != 2 {
			t.Errorf("%q became %v: %v", name, resources, err)
		}
	})
}
