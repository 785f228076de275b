package raycluster

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

// waitOut follows the cluster's own wake-ups for a while, and no kubelet confirms a pod's end.
func (w *world) waitOut(period time.Duration) {
	w.t.Helper()
	end := w.now.Add(period)
	for w.rest(); !w.wakeAt.IsZero() && !w.wakeAt.After(end); w.rest() {
		w.now = w.wakeAt
	}
	w.now = end
}

func (w *world) requireCause(texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		if !strings.Contains(w.cluster.Status.Cause, text) {
			w.t.Fatalf("want %q in the cause, got %q", text, w.cluster.Status.Cause)
		}
	}
}

func (w *world) requireNewPods(want int) {
	w.t.Helper()
	if got := len(w.written(change.VerbCreate, "Pod")); got != want {
		w.t.Fatalf("made %d pods, want %d; the cause is %q", got, want, w.cluster.Status.Cause)
	}
}

func (w *world) selectedByHeadService() (names []string) {
	service := w.children[childKey{"Service", "c-head-svc"}].(*corev1.Service)
	for _, pod := range w.pods {
		if labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
			names = append(names, pod.Name)
		}
	}
	return names
}

func TestAHeadOnADeadNodeIsReplacedWithinTheBoundAndLeavesItsService(t *testing.T) {
	for name, prepare := range map[string]func(*world){
		"ours":         func(w *world) { w.converge() },
		"KubeRay's":    func(w *world) { w.converge(); asKubeRayLeftIt(w) },
		"a fixed name": func(w *world) { w.settings.Manifest.FixedHeadName = true; w.converge() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, twoWorkers)
			prepare(w)
			old := w.head()
			w.writes = nil
			w.evict(old)
			w.waitOut(59 * time.Second)
			w.requireNewPods(0)
			w.requireCondition(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks)

			w.waitOut(time.Second)
			w.requireNewPods(1)
			head := w.head()
			if head.Name == old.Name || !slices.Equal(w.selectedByHeadService(), []string{head.Name}) {
				t.Errorf("the head is %s, and the Service selects %v", head.Name, w.selectedByHeadService())
			}
			w.requireWarning(old.Name)
		})
	}
}

func TestAHeadThatMayStillWriteIsNotDoubledAndTheCauseGivesTheCommand(t *testing.T) {
	mountClaim := func(w *world) {
		w.cluster.Spec.HeadGroupSpec.Template.Spec.Volumes = []corev1.Volume{
			{Name: "v", VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "notebooks"},
			}},
		}
	}
	for shared, fields := range map[string]string{
		"Redis":     "gcsFaultToleranceOptions: {redisAddress: redis}",
		"c-gcs-pvc": "gcsFaultToleranceOptions: {backend: rocksdb}",
		"notebooks": "",
	} {
		t.Run(shared, func(t *testing.T) {
			w := runningWorld(t, fields)
			if fields == "" {
				mountClaim(w)
			}
			old := w.head()
			w.evict(old)
			w.waitOut(time.Hour)
			w.requireNewPods(0)
			w.requireCondition(rayv1.ConditionStalled, true, "HeadPodTerminating")
			w.requireCause(shared, "kubectl delete pod "+old.Name+" --namespace ns --force")

			w.converge()
			w.requireNewPods(1)
		})
	}
}

func TestADeadNodeHoldsUpNoSuspensionAndNoRecreation(t *testing.T) {
	w := runningWorld(t, twoWorkers)
	w.edit(suspend(new(true)))
	w.waitOut(time.Minute)
	w.requireCondition(rayv1.ConditionClusterSuspended, true, rayv1.ConditionClusterSuspended)
	w.edit(suspend(nil))
	w.rest()
	w.requireNewPods(3)

	w = runningWorld(t, recreate+twoWorkers)
	w.edit(newWorkerImage)
	w.waitOut(time.Minute)
	w.requireNewPods(3)
}

func TestADeadNodeHoldsUpNoDeletion(t *testing.T) {
	w := deletedRedisCluster(t)
	if w.waitOut(time.Minute); w.cleanupJob() == nil {
		t.Errorf("Redis is not being cleared: %s", w.cluster.Status.Cause)
	}

	w = runningWorld(t, twoWorkers)
	w.deleteCluster()
	w.cluster.Finalizers = []string{metav1.FinalizerDeleteDependents}
	for _, pod := range w.pods {
		w.evict(pod)
	}
	w.waitOut(time.Minute)
	if slices.ContainsFunc(w.pods, func(pod *corev1.Pod) bool { return *pod.OwnerReferences[0].BlockOwnerDeletion }) {
		t.Error("the garbage collector still waits for a pod")
	}
}

func TestAnEarlierClustersHeadOnADeadNodeHoldsUpNothing(t *testing.T) {
	w := newWorld(t, "")
	w.settings.Manifest.FixedHeadName = true
	old := w.addForeignPod("c-head", "head", rayv1.HeadGroupName)
	w.evict(old)
	w.rest()
	w.requireNewPods(0)
	w.waitOut(time.Minute)
	if selected := w.selectedByHeadService(); len(selected) != 1 || selected[0] == old.Name {
		t.Errorf("the Service selects %v", selected)
	}

	w = newWorld(t, "")
	w.preexisting(&corev1.Service{}, "c-head-svc", nil)
	w.evict(w.addForeignPod("old", "head", rayv1.HeadGroupName))
	w.waitOut(time.Minute)
	w.requireNewPods(1)
}
