package raycluster

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/gang"
	"github.com/remora-ray/remora/internal/model/raypod"
)

var volcanoGroup = childKey{"PodGroup", "ray-c-pg"}

func gangWorld(t *testing.T, replicas string) *world {
	t.Helper()
	w := newWorld(t, "workerGroupSpecs: ["+group("w", "replicas: "+replicas)+"]")
	w.settings.Scheduler = gang.Volcano{}
	return w
}

func (w *world) requireGang(members int64) {
	w.t.Helper()
	podGroup := w.children[volcanoGroup].(*unstructured.Unstructured)
	got, _, _ := unstructured.NestedInt64(podGroup.Object, "spec", "minMember")
	if got != members {
		w.t.Fatalf("the gang has %d members, want %d", got, members)
	}
}

func TestAGangHasItsFullSizeBeforeItsFirstBatchAndGetsTheRestUnplaced(t *testing.T) {
	w := gangWorld(t, "600")
	w.reconcile()
	w.requireGang(601)
	for w.reconcile() {
		w.requireGang(601)
	}
	nonMember := func(pod *corev1.Pod) bool {
		return pod.Annotations[raypod.AnnotationVolcanoGroup] != volcanoGroup.name
	}
	if len(w.pods) != 601 || slices.ContainsFunc(w.pods, nonMember) {
		t.Errorf("there are %d pods, or some are no members", len(w.pods))
	}
	w.requireCondition(rayv1.ConditionReady, false, "WaitingForScheduler")
}

func TestASuspendedGangKeepsItsQuotaUntilItsPodsAreGone(t *testing.T) {
	w := gangWorld(t, "2")
	w.converge()
	w.edit(func(spec *rayv1.RayClusterSpec) { spec.Suspend = new(true) })
	for w.reconcile() {
		w.requireGang(3)
	}
	w.converge()
	w.requireGang(0)
	w.edit(func(spec *rayv1.RayClusterSpec) { spec.Suspend = new(false) })
	w.converge()
	w.requireGang(3)
}

func TestARefusedGroupHoldsBackOnlyAGangThatHasNotStarted(t *testing.T) {
	refuseGroup := func(write change.Write) error {
		if keyOf(write.Object) == volcanoGroup {
			return forbidden("the queue is closed")
		}
		return nil
	}
	w := gangWorld(t, "2")
	w.refuse = refuseGroup
	w.reconcile()
	w.requireCondition(rayv1.ConditionStalled, true, "FailedToCreatePodGroup")
	before := len(w.pods)

	w.refuse = nil
	w.converge()
	w.refuse = refuseGroup
	w.edit(func(spec *rayv1.RayClusterSpec) { spec.WorkerGroupSpecs[0].Replicas = new(int32(3)) })
	w.reconcile()
	w.requireCondition(rayv1.ConditionStalled, true, "FailedToUpdatePodGroup")
	if before != 0 || len(w.pods) != 4 {
		t.Errorf("%d pods were made without a group, and %d with an outdated one", before, len(w.pods))
	}
}

func TestNoPodJoinsAnotherOwnersGang(t *testing.T) {
	earlier, w := gangWorld(t, "2"), gangWorld(t, "2")
	earlier.cluster.UID = "earlier"
	earlier.reconcile()
	w.children[volcanoGroup] = earlier.children[volcanoGroup]
	w.reconcile()
	w.requireCondition(rayv1.ConditionStalled, true, "PodGroupNameCollision")
	if len(w.pods) > 0 {
		t.Errorf("%d pods were made", len(w.pods))
	}
}

func TestPodsThatKAIWillNeverPlaceHaveACause(t *testing.T) {
	for fields, want := range map[string]string{
		"minReplicas: 2":                             "replicas 0 below minReplicas 2",
		"replicas: 3, maxReplicas: 2":                "waits for 3 replicas of group g",
		"replicas: 2, minReplicas: 1, suspend: true": "waits for 1 replicas of group g",
	} {
		w := newWorld(t, groups(group("g", fields)))
		w.settings.Scheduler = gang.KAI{}
		w.rest()
		w.requireCondition(rayv1.ConditionStalled, true, "InvalidGangSize")
		w.requireMessage(rayv1.ConditionStalled, want)
		w.converge()
		w.requireCondition(rayv1.ConditionReady, true, rayv1.ReasonAllPodsReady)
	}
	w := newWorld(t, groups(group("g", "replicas: 3, minReplicas: 1, maxReplicas: 2")))
	w.settings.Scheduler = gang.KAI{}
	w.rest()
	w.requireCondition(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks)
}
