package submit

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/runtimeenv"
	"github.com/remora-ray/remora/internal/model/yamljson"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/pack"
)

func TestARayJobShowsOnlyPackagesAndWhatItShowedBefore(t *testing.T) {
	for _, c := range []struct{ written, whole, open, rest string }{
		{"", "", "", ""},
		{"", `{"py_modules":["gcs://a.zip"],"working_dir":"gcs://a.zip"}`,
			"py_modules:\n- gcs://a.zip\nworking_dir: gcs://a.zip\n", ""},
		{"", `{"py_modules":["gcs://a.zip","https://u:p@x/b.zip"],"working_dir":"https://u:p@x/c.zip"}`,
			"", `{"py_modules":["gcs://a.zip","https://u:p@x/b.zip"],"working_dir":"https://u:p@x/c.zip"}`},
		{"{pip: r.txt, uv: [old], conda: base, env_vars: {A: 1.10, B: old, C: old}}",
			`{"pip":["x"],"conda":"base","env_vars":{"A":"1.10","B":"new"}}`,
			"conda: base\nenv_vars:\n  A: \"1.10\"\n", `{"env_vars":{"B":"new"},"pip":["x"]}`},
	} {
		open, rest, err := splitEnvironment(&Request{
			Job:        &rayv1.RayJob{Spec: rayv1.RayJobSpec{RuntimeEnvYAML: c.written}},
			Submission: ray.Submission{RuntimeEnv: json.RawMessage(c.whole)},
			Packages:   []pack.Package{{Name: "a.zip"}},
		})
		if err != nil || open != c.open || string(rest) != c.rest {
			t.Errorf("%s: got %q and %s, %v", c.whole, open, rest, err)
		}
		joined, _ := yamljson.Object(open)
		if rest != nil {
			read := func(string) (map[string][]byte, error) {
				return map[string][]byte{rayv1.RuntimeEnvSecretKey: rest}, nil
			}
			joined, _ = runtimeenv.Complete(joined, map[string]string{rayv1.AnnotationRuntimeEnvSecret: "s"}, read)
		}
		got, _ := decodeObject(joined)
		if want, _ := decodeObject(json.RawMessage(c.whole)); !cmp.Equal(got, want) {
			t.Errorf("the operator would send %s, not %s", joined, c.whole)
		}
	}
}

func TestARunWithMaskedPartsSaysWhichTheyAre(t *testing.T) {
	run := &history.Run{
		Name: "train", Annotations: map[string]string{"note": "***", rayv1.AnnotationPriority: "5"},
		Spec: json.RawMessage(`{"entrypoint": "run --token=***", "metadata": {"key": "***", "owner": "ana"}}`),
	}
	_, _, err := JobOf(run, "")
	if err == nil || !strings.Contains(err.Error(), "spec.entrypoint, spec.metadata.key.") {
		t.Errorf("got %v", err)
	}
	run.Spec = json.RawMessage(`{"entrypoint": "run --token=***"}`)
	job, leftOut, err := JobOf(run, "other")
	if err != nil || job.Spec.Entrypoint != "other" || !cmp.Equal(leftOut, []string{"note"}) ||
		!cmp.Equal(job.Annotations, map[string]string{rayv1.AnnotationPriority: "5"}) {
		t.Errorf("got %+v without %v, %v", job, leftOut, err)
	}
}
