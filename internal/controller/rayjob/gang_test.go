package rayjob

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/rayjob/plan"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/gang"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// startedGang returns a job that has been given its names, and the two writes that follow.
func startedGang(
	t *testing.T, options ...option,
) (w *world, group *unstructured.Unstructured, cluster *rayv1.RayCluster) {
	t.Helper()
	w = newWorld(t, rayv1.K8sJobMode, options...)
	w.settings.Scheduler = gang.Volcano{}
	w.reconcile()
	writes := plan.Decide(w.job, plan.Snapshot{}, w.settings, w.now).Writes
	if len(writes) != 2 || change.Kind(writes[0].Object) != "PodGroup" {
		t.Fatalf("want the group and then the cluster, got %v", writes)
	}
	return w, writes[0].Object.(*unstructured.Unstructured), writes[1].Object.(*rayv1.RayCluster)
}

func TestAnEndedJobKeepsTheQuotaOfWhatStillRuns(t *testing.T) {
	w, group, cluster := startedGang(t)
	w.status().JobDeploymentStatus, w.status().JobStatus = rayv1.JobDeploymentStatusComplete, rayv1.JobStatusSucceeded
	running := []*corev1.Pod{{Status: corev1.PodStatus{Phase: corev1.PodRunning}}}
	for name, c := range map[string]struct {
		left plan.Snapshot
		cpu  string
	}{
		"the cluster and the submitter": {plan.Snapshot{Cluster: cluster, SubmitterPods: running}, "500m"},
		"the cluster":                   {plan.Snapshot{Cluster: cluster}, "400m"},
		"a pod of the cluster":          {plan.Snapshot{Pods: running}, "500m"},
		"the submitter":                 {plan.Snapshot{SubmitterPods: running}, "500m"},
		"nothing":                       {plan.Snapshot{}, ""},
	} {
		after := group
		c.left.GangObjects = []*unstructured.Unstructured{group}
		for _, write := range plan.Decide(w.job, c.left, w.settings, w.now).Writes {
			after = write.Object.(*unstructured.Unstructured)
		}
		if cpu, _, _ := unstructured.NestedString(after.Object, "spec", "minResources", "cpu"); cpu != c.cpu {
			t.Errorf("with %s left, the group holds %q of CPU, want %q", name, cpu, c.cpu)
		}
	}
}

func TestAJobWhoseGroupIsTakenMakesNoClusterAndSaysSo(t *testing.T) {
	w, group, _ := startedGang(t)
	w.job.UID, w.job.Annotations = "successor", nil
	p := plan.Decide(w.job, plan.Snapshot{GangObjects: []*unstructured.Unstructured{group}}, w.settings, w.now)
	stalled := meta.FindStatusCondition(p.Report(nil).Status.Conditions, rayv1.ConditionStalled)
	if len(p.Writes) > 0 || stalled.Reason != "PodGroupNameCollision" || p.WakeAt.IsZero() {
		t.Errorf("writes %v, condition %+v, wake-up %v", p.Writes, stalled, p.WakeAt)
	}
}

func TestASubmittersOwnSchedulerIsNotReplacedInSilence(t *testing.T) {
	w, _, _ := startedGang(t, ownCommand("submit"), func(spec *rayv1.RayJobSpec) {
		spec.SubmitterPodTemplate.Spec.SchedulerName = "mine"
	})
	if !slices.Contains(w.events, "SchedulerReplaced") {
		t.Errorf("the events are %v", w.events)
	}
}

func TestAPodKeptThroughARetryIsNoMemberOfTheNextAttemptsGang(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, retries(1))
	w.untilRunning()
	pod := w.submitterPods[0]
	marks := gang.Volcano{}.Marks(gang.Empty(w.job), gang.SubmitterTask)
	marks.Apply(&pod.ObjectMeta, &pod.Spec)
	w.result = ray.JobFailed
	w.until("on its second cluster", func() bool {
		attempts := w.status().Attempts
		return len(attempts) > 0 && w.cluster != nil && w.cluster.Name != attempts[0].RayClusterName
	})
	if !w.hasPod(pod) || pod.Status.Phase != corev1.PodSucceeded {
		t.Fatalf("the pod is there: %v; it is %s", w.hasPod(pod), pod.Status.Phase)
	}
	if group, member := pod.Annotations[raypod.AnnotationVolcanoGroup]; member {
		t.Errorf("it still counts towards %s", group)
	}
}
