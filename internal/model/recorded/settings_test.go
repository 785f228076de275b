package recorded

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

const drainPath = "spec.workerGroupSpecs[g].drainTimeoutSeconds"

func annotated(key, text string) *rayv1.RayCluster {
	return &rayv1.RayCluster{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{key: text}},
		Spec: rayv1.RayClusterSpec{
			GcsFaultToleranceOptions: &rayv1.GcsFaultToleranceOptions{},
			WorkerGroupSpecs:         []rayv1.WorkerGroupSpec{{GroupName: "other"}, {GroupName: "g"}},
		},
	}
}

func TestAnObjectWithoutSettingsOfItsOwnIsNotWritten(t *testing.T) {
	for _, inherited := range []string{"", `{"spec.rayClusterSpec.workerGroupSpecs[g].drainTimeoutSeconds": 60}`} {
		if plan, err := Keep(annotated(rayv1.AnnotationSettings, inherited), nil); err != nil || len(plan.Patch) > 0 {
			t.Errorf("%q: got %+v and %v", inherited, plan, err)
		}
	}
}

func TestAnAnnotationWrittenByHandIsAppliedAndLeftAsItIs(t *testing.T) {
	cluster := annotated(rayv1.AnnotationSettings, "{\r\n  \""+drainPath+"\": 60\r\n}\r\n")
	plan, err := Keep(cluster, nil)
	record := &rayv1.Recorded{
		WorkerGroups: []rayv1.RecordedGroup{{GroupName: "g", DrainTimeoutSeconds: new(int32(60))}},
	}
	record.GroupsHash = viewOf(cluster).groupsHash()
	want := Plan{Restored: []string{drainPath}, Patch: []Operation{
		{"add", "/spec/workerGroupSpecs/1/drainTimeoutSeconds", new(new(int32(60)))}, {"add", "/recorded", record},
	}}
	if diff := cmp.Diff(want, plan); diff != "" || err != nil {
		t.Fatalf("error %v; (-want +got):\n%s", err, diff)
	}
	cluster.Recorded = record
	if plan, _ := Keep(cluster, nil); len(plan.Patch) > 0 {
		t.Errorf("it is written again: %+v", plan)
	}
}

func TestABadAnnotationIsNamedAndSetsNothing(t *testing.T) {
	const cleanup = "spec.gcsFaultToleranceOptions.cleanupResources"
	for text, want := range map[string]string{
		"drain: 60":                     "must be a JSON object",
		`{"` + drainPath + `": "long"}`: drainPath,
		`{"` + cleanup + `": {"limits": {"cpu": "1e-999999999"}}}`: cleanup,
	} {
		cluster := annotated(rayv1.AnnotationSettings, text)
		_, err := Keep(cluster, nil)
		if set := viewOf(cluster).values(); err == nil || !strings.Contains(err.Error(), want) || len(set) > 0 {
			t.Errorf("%s: got %v, and the fields %v", text, err, set)
		}
	}
}

func TestKubectlsManifestIsUsedOnlyForANewCopyOfMultiKueue(t *testing.T) {
	for name, c := range map[string]struct {
		origin   string
		seen     int64
		restored int
	}{
		"a new copy":          {origin: "manager", restored: 1},
		"a copy that runs":    {origin: "manager", seen: 1},
		"any other new thing": {},
	} {
		cluster := annotated(corev1.LastAppliedConfigAnnotation,
			`{"spec": {"workerGroupSpecs": [{"groupName": "g", "drainTimeoutSeconds": 60}]}}`)
		cluster.Labels, cluster.Status.ObservedGeneration = map[string]string{labelMultiKueueOrigin: c.origin}, c.seen
		if plan, err := Keep(cluster, nil); err != nil || len(plan.Restored) != c.restored {
			t.Errorf("%s: got %+v and %v", name, plan, err)
		}
	}
}
