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

var birth = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	var value T
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return &value
}

// bench is a cluster "c" with a head and a group "w", whose pods have one CPU each.
type bench struct {
	scheduler Scheduler
	cluster   *rayv1.RayCluster
	options   manifest.Options
	pods      []*corev1.Pod
	objects   []*unstructured.Unstructured
}

func newBench(t *testing.T, scheduler Scheduler, labels, spec, group string) *bench {
	t.Helper()
	return &bench{scheduler: scheduler, options: manifest.Options{NoWaitForHead: true}, cluster: decode[rayv1.RayCluster](t, fmt.Sprintf(
		"{metadata: {namespace: ns, name: c, uid: c-uid, labels: {%s}}, spec: {headGroupSpec: {%s}, workerGroupSpecs: [{groupName: w, %[2]s, %s}], %s}}",
		labels, template, group, spec))}
}

func (b *bench) gang() *Gang { return Of(b.cluster, b.cluster, b.pods, b.options) }

func (b *bench) plan() Plan { return b.scheduler.Plan(b.gang(), b.objects) }

// sync carries out one plan, and lists its writes.
func (b *bench) sync(g *Gang) string {
	var done []string
	for _, write := range b.scheduler.Plan(g, b.objects).Writes {
		object := write.Object.(*unstructured.Unstructured)
		b.objects = slices.DeleteFunc(b.objects, func(old *unstructured.Unstructured) bool { return old.GetKind() == object.GetKind() })
		if write.Verb != change.VerbDelete {
			b.objects = append(b.objects, object)
		}
		done = append(done, write.String())
	}
	return strings.Join(done, ", ")
}

func (b *bench) wantWrites(t *testing.T, want string) {
	t.Helper()
	if got := b.sync(b.gang()); got != want {
		t.Fatalf("wrote %q, want %q", got, want)
	}
}

// wantSpec checks the last object, which is the PodGroup.
func (b *bench) wantSpec(t *testing.T, spec string) {
	t.Helper()
	want, err := yaml.YAMLToJSON([]byte(spec))
	if err != nil || len(b.objects) == 0 {
		t.Fatalf("%d objects, %v", len(b.objects), err)
	}
	if got, _ := json.Marshal(b.objects[len(b.objects)-1].Object["spec"]); string(got) != string(want) {
		t.Errorf("the spec is %s, want %s", got, want)
	}
}

// addPods adds one pod for each name of a group, marked as the scheduler now wants it.
func (b *bench) addPods(node string, groups ...string) {
	for _, group := range groups {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{rayv1.LabelGroup: group}, CreationTimestamp: metav1.NewTime(birth)},
			Spec:       corev1.PodSpec{NodeName: node},
		}
		b.scheduler.Marks(b.gang(), group).Apply(&pod.ObjectMeta, &pod.Spec)
		b.pods = append(b.pods, pod)
	}
}

func (b *bench) scale(replicas int32) { b.cluster.Spec.WorkerGroupSpecs[0].Replicas = &replicas }
