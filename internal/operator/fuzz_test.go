package operator

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	cronplan "github.com/remora-ray/remora/internal/controller/raycronjob/plan"
	jobplan "github.com/remora-ray/remora/internal/controller/rayjob/plan"
	serviceplan "github.com/remora-ray/remora/internal/controller/rayservice/plan"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/shared/quarantine"
)

// It puts one value into one place of an example, and takes the object the way that one from the API
// server goes: through the quarantine, the validator and the builders. Go's fuzzer reports a hang.
func FuzzNoObjectCrashesStallsOrBloatsTheOperator(f *testing.F) {
	examples := rayExamples(f)
	for i, value := range []string{
		`""`, `null`, `[]`, `{}`, `[{}]`, `-1`, `0`, `2147483647`, `99999999999`, `true`,
		`"1e-999999999"`, `"9e999999999"`, `"$(A) '\" \u0000"`, `"a: &a [*a]"`, `"@every 0s"`, `{"CPU": "1e999999999"}`,
		`{"CPU": "1e-999999999"}`,
	} {
		for example := range examples {
			f.Add(uint(example), uint(7*i+example), value)
		}
	}
	f.Fuzz(func(t *testing.T, example, place uint, text string) {
		var object map[string]any
		if err := yaml.Unmarshal(examples[example%uint(len(examples))], &object); err != nil {
			t.Fatal(err)
		}
		var value any = text
		if json.Valid([]byte(text)) {
			value = json.RawMessage(text)
		}
		places := placesIn(object["spec"])
		places[place%uint(len(places))](value)
		stored, err := json.Marshal(object)
		if err != nil {
			return // It is nested too deeply to have been stored.
		}
		made, err := json.Marshal(process(t, object["kind"].(string), stored))
		if err != nil || len(made) > 100*len(stored)+100_000 {
			t.Errorf("%d bytes became %d: %v", len(stored), len(made), err)
		}
	})
}

func rayExamples(f *testing.F) (examples [][]byte) {
	files, _ := filepath.Glob("../../examples/*.yaml")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			if strings.Contains("\n"+document, "\napiVersion: ray.io/v1\n") {
				examples = append(examples, []byte(document))
			}
		}
	}
	if len(examples) == 0 {
		f.Fatal("found no examples")
	}
	return examples
}

// placesIn returns a setter for each value in a tree.
func placesIn(tree any) (places []func(any)) {
	switch tree := tree.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			places = append(append(places, func(value any) { tree[key] = value }), placesIn(tree[key])...)
		}
	case []any:
		for i := range tree {
			places = append(append(places, func(value any) { tree[i] = value }), placesIn(tree[i])...)
		}
	}
	return places
}

// reply is an API server that has one answer.
type reply []byte

func (r reply) RoundTrip(*http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	_, err := w.Write(r)
	return w.Result(), err
}

// receive reports whether the object is readable.
func receive(t *testing.T, stored []byte, kind string, into client.Object) bool {
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet,
		"/apis/ray.io/v1/"+strings.ToLower(kind)+"s/x", nil)
	response, err := quarantine.Transport(reply(stored)).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	screened, err := io.ReadAll(response.Body)
	if err = errors.Join(err, kubejson.Unmarshal(screened, into)); err != nil {
		t.Fatalf("this would stop the watch of all %ss: %v", kind, err)
	}
	return quarantine.Problem(into) == ""
}

// process returns all that the operator would make of an object at first.
func process(t *testing.T, kind string, stored []byte) (made []any) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	cluster, rayJob, rayService, cronJob := &rayv1.RayCluster{}, &rayv1.RayJob{}, &rayv1.RayService{},
		&rayv1.RayCronJob{}
	switch {
	case kind == rayv1.KindRayCluster && receive(t, stored, kind, cluster):
		return childrenOf(cluster)
	case kind == rayv1.KindRayJob && receive(t, stored, kind, rayJob):
		first := jobplan.Decide(rayJob, jobplan.Snapshot{ClusterSuffix: "c", IDSuffix: "i"}, jobplan.Settings{}, now)
		if status := first.Report(nil).Status; status != nil {
			rayJob.Status = *status
		}
		for _, write := range jobplan.Decide(rayJob, jobplan.Snapshot{}, jobplan.Settings{}, now).Writes {
			cluster = write.Object.(*rayv1.RayCluster)
			submitter, _ := manifest.SubmitterJob(rayJob, cluster, manifest.SubmitterOptions{})
			made = append(childrenOf(cluster), submitter)
		}
		return append(made, rayJob.Status)
	case kind == rayv1.KindRayService && receive(t, stored, kind, rayService):
		for range 2 {
			settings := serviceplan.Settings{IncrementalUpgrades: true}
			plan := serviceplan.Decide(rayService, serviceplan.Snapshot{Suffix: "c"}, settings, now)
			if status := plan.Report(nil).Status; status != nil {
				rayService.Status = *status
			}
			made = append(made, plan.Writes, rayService.Status)
		}
	case kind == rayv1.KindRayCronJob && receive(t, stored, kind, cronJob):
		cronJob.CreationTimestamp.Time = now.AddDate(-1, 0, 0)
		plan := cronplan.Decide(cronJob, cronplan.Snapshot{}, cronplan.Settings{Zone: time.UTC}, now)
		made = append(made, plan.AllWrites(), plan.Report(nil))
	}
	return made
}

func childrenOf(cluster *rayv1.RayCluster) []any {
	made := []any{manifest.DesiredResources(cluster, manifest.Options{})}
	if problems := validate.Cluster(cluster, validate.Limits{}); !validate.Tolerable(problems) {
		return append(made, validate.Message(problems))
	}
	for _, group := range rayspec.Groups(&cluster.Spec) {
		made = append(made, manifest.Pod(cluster, group, manifest.Options{}))
	}
	return append(made, validate.ClusterWarnings(&cluster.Spec, cluster.Annotations, field.NewPath("spec")),
		manifest.HeadService(cluster, nil, manifest.Options{}), manifest.HeadlessService(cluster),
		manifest.ClusterServeService(cluster),
		manifest.NetworkPolicies(cluster, manifest.Options{}), manifest.GcsClaim(cluster), manifest.Ingress(cluster),
		rayspec.RecreateHash(&cluster.Spec))
}
