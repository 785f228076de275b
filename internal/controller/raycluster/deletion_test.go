package raycluster

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

func deletedRedisCluster(t *testing.T) *world {
	w := runningWorld(t,
		"gcsFaultToleranceOptions: {redisAddress: 'redis:6379', externalStorageNamespace: mine}\n"+twoWorkers)
	if len(w.cluster.Finalizers) != 1 {
		t.Fatal("no finalizer was added")
	}
	w.cluster.DeletionTimestamp = new(metav1.NewTime(w.now))
	return w
}

func (w *world) cleanupJob() *batchv1.Job {
	job, _ := w.children[childKey{"Job", "c-redis-cleanup"}].(*batchv1.Job)
	return job
}

func (w *world) endCleanup(how batchv1.JobConditionType) {
	w.cleanupJob().Status.Conditions = []batchv1.JobCondition{{Type: how, Status: corev1.ConditionTrue}}
}

func TestRedisIsClearedOnceTheHeadIsGoneAndWithTheFullTimeout(t *testing.T) {
	w := deletedRedisCluster(t)
	w.rest()
	if w.cleanupJob() != nil {
		t.Fatal("the Job started while the head could still write")
	}
	w.now = w.now.Add(4 * time.Minute)
	w.reap()
	w.rest()
	w.now = w.now.Add(4 * time.Minute)
	if w.rest(); len(w.cluster.Finalizers) == 0 {
		t.Fatal("the head's slow end used up the Job's time")
	}
	w.endCleanup(batchv1.JobComplete)
	if w.rest(); len(w.cluster.Finalizers) > 0 || w.events[len(w.events)-1].Warning {
		t.Errorf("finalizers %v, events %v", w.cluster.Finalizers, w.events)
	}
}

func TestNothingHoldsADeletionForEver(t *testing.T) {
	for name, obstruct := range map[string]func(*world){
		"the head never goes": func(*world) {},
		"the Job never ends":  func(w *world) { w.rest(); w.reap() },
		"the Job fails":       func(w *world) { w.rest(); w.reap(); w.rest(); w.endCleanup(batchv1.JobFailureTarget) },
		"every write is refused": func(w *world) {
			w.pods, w.refuse = nil, func(change.Write) error { return forbidden("denied") }
		},
		"the spec is invalid":     func(w *world) { w.cluster.Spec.HeadGroupSpec.Template.Spec.Containers = nil },
		"fault tolerance was cut": func(w *world) { w.cluster.Spec.GcsFaultToleranceOptions = nil },
		"clean-up was turned off": func(w *world) { w.settings.RedisCleanup = false },
		"the pods are to be spared": func(w *world) {
			w.cluster.Finalizers = append(w.cluster.Finalizers, metav1.FinalizerOrphanDependents)
		},
	} {
		w := deletedRedisCluster(t)
		w.cluster.Annotations = map[string]string{rayv1.AnnotationDeletionTimeout: "30"}
		obstruct(w)
		for w.rest(); !w.gone() && !w.wakeAt.IsZero(); w.rest() {
			w.now = w.wakeAt
		}
		last := w.events[len(w.events)-1]
		if len(w.cluster.Finalizers) > 0 || w.now.Sub(w.cluster.DeletionTimestamp.Time) > 30*time.Second ||
			!last.Warning || !strings.Contains(last.Note, "storage namespace") {
			t.Errorf("%s: finalizers %v at %v, and the event %v", name, w.cluster.Finalizers, w.now, last)
		}
	}
}

func TestTheCleanupJobWaitsForAForegroundDeletionToEnd(t *testing.T) {
	w := deletedRedisCluster(t)
	w.pods, w.cluster.Finalizers = nil, []string{rayv1.FinalizerRedisCleanup, metav1.FinalizerDeleteDependents}
	if w.rest(); w.cleanupJob() != nil {
		t.Fatal("the garbage collector would delete this Job")
	}
	w.cluster.Finalizers = w.cluster.Finalizers[:1]
	if w.rest(); w.cleanupJob() == nil {
		t.Error("no Job was made")
	}
}
