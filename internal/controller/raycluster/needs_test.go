package raycluster

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora-ray/remora/internal/controller/raycluster/plan"
	"github.com/remora-ray/remora/internal/model/change"
)

func (w *world) needs() plan.Needs {
	return plan.NeedsOf(w.cluster, stripped(w.pods), w.settings, w.now)
}

func TestEachMissingChildIsLookedForOnce(t *testing.T) {
	w := newWorld(t, twoWorkers)
	lookups := func() (names []string) {
		for _, child := range w.needs().MissingChildren(w.snapshot(w.cluster, w.pods)) {
			names = append(names, change.Describe(child))
		}
		return names
	}
	if got := lookups(); w.needs().TokenSecret != "c" || !slices.Equal(got, []string{"Service c-head-svc"}) {
		t.Errorf("a new cluster looks for the token %q, and for %v", w.needs().TokenSecret, got)
	}
	w.converge()
	delete(w.children, childKey{"Secret", "c"})
	if got := lookups(); w.needs().TokenSecret != "" || !slices.Equal(got, []string{"Secret c"}) {
		t.Errorf("without its Secret, it looks for the token %q, and for %v", w.needs().TokenSecret, got)
	}
}

func TestAWorkersEventsAreReadOnceItHasBeenSettingUpForAWhile(t *testing.T) {
	w := runningWorld(t, twoWorkers)
	worker := w.workers("g")[1]
	w.change(worker, func(pod *corev1.Pod) {
		pod.Status = corev1.PodStatus{
			Phase:             corev1.PodPending,
			StartTime:         new(metav1.NewTime(w.now)),
			ContainerStatuses: []corev1.ContainerStatus{{State: waiting("ContainerCreating")}},
		}
	})
	if slow := w.needs().SlowPod; slow != nil {
		t.Errorf("reads the events of %s at once", slow.Name)
	}
	w.now = w.now.Add(time.Minute)
	if slow := w.needs().SlowPod; slow == nil || slow.Name != worker.Name {
		t.Errorf("does not read the events of %s", worker.Name)
	}
}
