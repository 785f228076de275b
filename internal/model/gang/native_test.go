package gang

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	createBoth = "Create Workload c, Create PodGroup c-cluster"
	deleteBoth = "Delete Workload c, Delete PodGroup c-cluster"
)

func TestBetaObjectsFitKubernetesTypesAndAreResizedInPlace(t *testing.T) {
	f := newFixture(t, Native{NativeBeta}, optIn, "", "replicas: 2")
	f.wantWrites(t, createBoth)
	f.addPods("node", "headgroup", "w", "w")
	f.scale(4)
	f.wantWrites(t, "Update Workload c, Update PodGroup c-cluster")

	var workload schedulingv1beta1.Workload
	var group schedulingv1beta1.PodGroup
	for i, typed := range []any{&workload, &group} {
		err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(f.objects[i].Object, typed, true)
		if err != nil {
			t.Fatal(err)
		}
	}
	template, ref := workload.Spec.PodGroupTemplates[0], group.Spec.WorkloadRef
	want := []any{"c", "c", "cluster", "cluster", int32(5), int32(5)}
	got := []any{
		workload.Spec.ControllerRef.Name, ref.WorkloadName, ref.TemplateName, template.Name,
		template.SchedulingPolicy.Gang.MinCount, group.Spec.SchedulingPolicy.Gang.MinCount,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAlphaObjectsAreReplacedOnlyWhenTheirSizeMatters(t *testing.T) {
	f := newFixture(t, Native{NativeAlpha}, optIn, "", "replicas: 2")
	f.wantWrites(t, createBoth)
	f.wantSpec(t,
		"{podGroupTemplateRef: {workload: {workloadName: c, podGroupTemplateName: cluster}}, schedulingPolicy: "+
			"{gang: {minCount: 3}}}")

	f.scale(3) // Nothing has started.
	f.wantWrites(t, deleteBoth)
	f.wantWrites(t, createBoth)

	f.addPods("node", "headgroup", "w", "w", "w")
	f.scale(9) // The quorum is met already.
	f.wantWrites(t, "")
	f.scale(1)
	f.pods = f.pods[:2]
	f.wantWrites(t, "")

	f.pods = f.pods[:1] // The worker's replacement would wait for a gang of four.
	f.wantWrites(t, deleteBoth)
	f.wantWrites(t, createBoth)
}

func TestAGroupOnItsWayOutIsFreedForItsSuccessor(t *testing.T) {
	f := newFixture(t, Native{NativeAlpha}, optIn, "", "replicas: 2")
	f.sync(f.gang())
	f.objects[1].SetDeletionTimestamp(new(metav1.NewTime(createdAt)))
	f.objects[1].SetFinalizers([]string{finalizerProtected, "example.com/other"})
	f.wantWrites(t, "Update PodGroup c-cluster")
	if diff := cmp.Diff([]string{"example.com/other"}, f.objects[1].GetFinalizers()); diff != "" {
		t.Errorf("finalizers (-want +got):\n%s", diff)
	}
	f.wantWrites(t, "")
}
