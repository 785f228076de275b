package gang

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
)

const (
	optIn    = `ray.io/gang-scheduling-enabled: "true"`
	optOut   = `ray.io/gang-scheduling-enabled: "False"`
	template = `template: {spec: {containers: [{name: ray, image: ray, resources: {limits: {cpu: 1}}}]}}`
)

var createdAt = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	var value T
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return &value
}

// fixture is a cluster "c" with a head and a group "w", whose pods have one CPU each.
type fixture struct {
	scheduler Scheduler
	cluster   *rayv1.RayCluster
	options   manifest.Options
	pods      []*corev1.Pod
	objects   []*unstructured.Unstructured
}

func newFixture(t *testing.T, scheduler Scheduler, labels, spec, group string) *fixture {
	t.Helper()
	cluster := decode[rayv1.RayCluster](t, fmt.Sprintf(`
metadata: {namespace: ns, name: c, uid: c-uid, labels: {%s}}
spec: {headGroupSpec: {%s}, workerGroupSpecs: [{groupName: w, %[2]s, %s}], %s}`, labels, template, group, spec))
	return &fixture{scheduler: scheduler, options: manifest.Options{NoWaitForHead: true}, cluster: cluster}
}

func (f *fixture) gang() *Gang { return Of(f.cluster, f.cluster, f.pods, f.options) }

func (f *fixture) plan() Plan { return f.scheduler.Plan(f.gang(), f.objects) }

// sync carries out one plan, and lists its writes.
func (f *fixture) sync(g *Gang) string {
	var done []string
	for _, write := range f.scheduler.Plan(g, f.objects).Writes {
		object := write.Object.(*unstructured.Unstructured)
		f.objects = slices.DeleteFunc(f.objects, func(old *unstructured.Unstructured) bool {
			return old.GetKind() == object.GetKind()
		})
		if write.Verb != change.VerbDelete {
			f.objects = append(f.objects, object)
		}
		done = append(done, write.String())
	}
	return strings.Join(done, ", ")
}

func (f *fixture) wantWrites(t *testing.T, want string) {
	t.Helper()
	if got := f.sync(f.gang()); got != want {
		t.Fatalf("wrote %q, want %q", got, want)
	}
}

// wantSpec checks the last object, which is the PodGroup.
func (f *fixture) wantSpec(t *testing.T, spec string) {
	t.Helper()
	want, err := yaml.YAMLToJSON([]byte(spec))
	if err != nil || len(f.objects) == 0 {
		t.Fatalf("%d objects, %v", len(f.objects), err)
	}
	if got, _ := json.Marshal(f.objects[len(f.objects)-1].Object["spec"]); string(got) != string(want) {
		t.Errorf("the spec is %s, want %s", got, want)
	}
}

// addPods adds one pod for each name of a group, marked as the scheduler now wants it.
func (f *fixture) addPods(node string, groups ...string) {
	for _, group := range groups {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Labels: map[string]string{rayv1.LabelGroup: group}, CreationTimestamp: metav1.NewTime(createdAt),
			},
			Spec: corev1.PodSpec{NodeName: node},
		}
		f.scheduler.Marks(f.gang(), group).Apply(&pod.ObjectMeta, &pod.Spec)
		f.pods = append(f.pods, pod)
	}
}

func (f *fixture) scale(replicas int32) { f.cluster.Spec.WorkerGroupSpecs[0].Replicas = &replicas }
