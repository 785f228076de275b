package raycluster

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/history"
)

func TestAHistoryServerRestartsNoPodAndEachNewOneGetsItsOwnKey(t *testing.T) {
	w := runningWorld(t, "upgradeStrategy: {type: Recreate}\n"+groups(group("g", "replicas: 1")))
	w.settings.Manifest.HistoryServer = &history.Server{Namespace: "system", Service: "history"}
	w.converge()
	if len(w.writes) > 0 {
		t.Fatalf("wrote %v", w.writes)
	}

	w.edit(func(spec *rayv1.RayClusterSpec) {
		spec.WorkerGroupSpecs[0].Replicas = new(int32(3))
		spec.WorkerGroupSpecs[0].Template.Annotations = map[string]string{history.AnnotationEventsKey: "chosen"}
	})
	w.converge()
	keys := sets.New[string]()
	for _, pod := range w.pods {
		keys.Insert(pod.Annotations[history.AnnotationEventsKey])
	}
	if keys.Len() != 4 || keys.HasAny("", "chosen") {
		t.Errorf("got the keys %v", keys)
	}
	if key, cached := stripped(w.pods)[0].Annotations[history.AnnotationEventsKey]; cached {
		t.Errorf("the cache keeps %s", key)
	}
}

func TestAHeldReplicaIsNeitherReplacedNorCountedAsAFailure(t *testing.T) {
	w := runningWorld(t, groups(group("g", "replicas: 1, numOfHosts: 2"), group("other", "replicas: 0")))
	hosts := w.workers("g")
	w.crash(hosts[0], time.Second)
	w.edit(func(spec *rayv1.RayClusterSpec) { spec.WorkerGroupSpecs[1].Replicas = new(int32(1)) })
	w.holdsDeletions = true
	w.rest()
	created := w.written(change.VerbCreate, "Pod")
	if len(created) != 1 || len(w.workers("other")) != 1 || len(w.cluster.Status.StartFailures) > 0 {
		t.Errorf("created %v, and counted %v", created, w.cluster.Status.StartFailures)
	}

	w.holdsDeletions = false
	w.converge()
	w.requireDeleted(hosts...)
	if failures := w.cluster.Status.StartFailures; len(failures) != 1 || failures[0].Count != 1 {
		t.Errorf("counted %v", failures)
	}
}

func TestAHeldBatchIsQuietAndDoesNotSpin(t *testing.T) {
	w := runningWorld(t, groups(group("g", "replicas: 300")))
	w.edit(scaleTo(0))
	w.holdsDeletions = true
	w.rest()
	if len(w.events) > 0 || w.wakeAt.Equal(w.now) {
		t.Errorf("sent %v, and wakes at %v", w.events, w.wakeAt)
	}
	for _, condition := range w.cluster.Status.Conditions {
		failure := condition.Type == rayv1.ConditionStalled || condition.Type == rayv1.ConditionReplicaFailure
		if failure && condition.Status == "True" {
			t.Errorf("reports %+v", condition)
		}
	}
}
