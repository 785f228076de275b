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
	b := newBench(t, Native{NativeBeta}, optIn, "", "replicas: 2")
	b.wantWrites(t, createBoth)
	b.addPods("node", "headgroup", "w", "w")
	b.scale(4)
	b.wantWrites(t, "Update Workload c, Update PodGroup c-cluster")

	var workload schedulingv1beta1.Workload
	var group schedulingv1beta1.PodGroup
	for i, typed := range []any{&workload, &group} {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(b.objects[i].Object, typed, true); err != nil {
			t.Fatal(err)
		}
	}
	template, ref := workload.Spec.PodGroupTemplates[0], group.Spec.WorkloadRef
	want := []any{"c", "c", "cluster", "cluster", int32(5), int32(5)}
	got := []any{workload.Spec.ControllerRef.Name, ref.WorkloadName, ref.TemplateName, template.Name, template.SchedulingPolicy.Gang.MinCount, group.Spec.SchedulingPolicy.Gang.MinCount}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAlphaObjectsAreReplacedOnlyWhenTheirSizeMatters(t *testing.T) {
	b := newBench(t, Native{NativeAlpha}, optIn, "", "replicas: 2")
	b.wantWrites(t, createBoth)
	b.wantSpec(t, "{podGroupTemplateRef: {workload: {workloadName: c, podGroupTemplateName: cluster}}, schedulingPolicy: {gang: {minCount: 3}}}")

	b.scale(3) // Nothing has started.
	b.wantWrites(t, deleteBoth)
	b.wantWrites(t, createBoth)

	b.addPods("node", "headgroup", "w", "w", "w")
	b.scale(9) // The quorum is met already.
	b.wantWrites(t, "")
	b.scale(1)
	b.pods = b.pods[:2]
	b.wantWrites(t, "")

	b.pods = b.pods[:1] // The worker's replacement would wait for a gang of four.
	b.wantWrites(t, deleteBoth)
	b.wantWrites(t, createBoth)
}

func TestAGroupOnItsWayOutIsFreedForItsSuccessor(t *testing.T) {
	b := newBench(t, Native{NativeAlpha}, optIn, "", "replicas: 2")
	b.sync(b.gang())
	b.objects[1].SetDeletionTimestamp(new(metav1.NewTime(birth)))
	b.objects[1].SetFinalizers([]string{finalizerProtected, "example.com/other"})
	b.wantWrites(t, "Update PodGroup c-cluster")
	if diff := cmp.Diff([]string{"example.com/other"}, b.objects[1].GetFinalizers()); diff != "" {
		t.Errorf("finalizers (-want +got):\n%s", diff)
	}
	b.wantWrites(t, "")
}
