package raycluster

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// requireIndexes requires the group "g" to have each index below its replicas once for each host.
func (w *world) requireIndexes() {
	w.t.Helper()
	var want []string
	spec := w.cluster.Spec.WorkerGroupSpecs[0]
	for index := range int(*spec.Replicas) {
		want = append(want, slices.Repeat([]string{strconv.Itoa(index)}, int(max(spec.NumOfHosts, 1)))...)
	}
	if got := labelValues(w.workers("g"), rayv1.LabelReplicaIndex); !slices.Equal(got, want) {
		w.t.Fatalf("indexes %v, want %v", got, want)
	}
}

func (w *world) workerWithIndex(index string) *corev1.Pod {
	workers := w.workers("g")
	return podsThat(workers, func(pod *corev1.Pod) bool { return pod.Labels[rayv1.LabelReplicaIndex] == index })[0]
}

func TestASuccessorWaitsForItsPredecessorsIndex(t *testing.T) {
	for _, fields := range []string{"numOfHosts: 1", "numOfHosts: 2", "numOfHosts: 2, drainTimeoutSeconds: 60"} {
		w := runningWorld(t, groups(group("g", "replicas: 3, "+fields)))
		w.evict(w.workerWithIndex("1"))
		if w.rest(); len(w.pending()) > 0 {
			t.Fatalf("%s: made %v beside the leaving pod", fields, labelValues(w.pending(), rayv1.LabelReplicaIndex))
		}
		w.requireMessage(rayv1.ConditionReady, "a new worker of g starts once pod c-g-worker-")
		w.requireCondition(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks)
		w.converge()
		w.requireIndexes()
	}
}

func TestASingleHostThatDrainsIsReplacedAtOnceUnderItsIndex(t *testing.T) {
	w := runningWorld(t, groups(group("g", "replicas: 3, drainTimeoutSeconds: 60")))
	w.evict(w.workerWithIndex("1"))
	w.reconcile()
	w.requireIndexes()
}

func TestAWorkerOnADeadNodeHoldsItsIndexAndQuotaOnlyUntilItIsAbandoned(t *testing.T) {
	for _, queue := range []string{"", "team"} {
		for _, hosts := range []string{"1", "2"} {
			w := runningWorld(t, groups(group("g", "replicas: 3, numOfHosts: "+hosts)))
			w.cluster.Labels = map[string]string{rayv1.LabelKueueQueue: queue}
			w.evict(w.workerWithIndex("0"))
			stranded := w.pods[slices.IndexFunc(w.pods, terminating)]
			for w.rest(); len(w.pending()) == 0 && !w.wakeAt.IsZero(); w.rest() {
				w.now = w.wakeAt
			}
			w.requireIndexes()
			if due := raypod.AbandonedAt(stranded); !w.now.Equal(due) {
				t.Errorf("replaced at %v, want %v", w.now, due)
			}
		}
	}
}

func TestARolloutEndsWithTheIndexesThatItBeganWith(t *testing.T) {
	for _, autoscaler := range []string{"", autoscaling} {
		for _, bounds := range []string{
			"", "maxSurge: 0", "maxSurge: 2, maxUnavailable: 1", "maxSurge: 100%, maxUnavailable: 0",
		} {
			for hosts := 1; hosts <= 2; hosts++ {
				t.Run(fmt.Sprint(autoscaler, bounds, hosts), func(t *testing.T) {
					w := runningWorld(t,
						autoscaler+rolling(bounds)+groups(group("g", fmt.Sprint("replicas: 3, numOfHosts: ", hosts))))
					old := w.workers("g")
					w.edit(newWorkerImage)
					w.converge()
					w.requireIndexes()
					w.requireCondition(rayv1.ConditionUpToDate, true, rayv1.ReasonAllPodsUpToDate)
					if hosts == 1 {
						w.requireDeleted(old...)
					}
				})
			}
		}
	}
}

func TestAGapInTheIndexesOfARunningGroupRestartsNothing(t *testing.T) {
	w := runningWorld(t, rolling("")+groups(group("g", "replicas: 3")))
	w.change(w.workerWithIndex("1"), func(pod *corev1.Pod) { pod.Labels[rayv1.LabelReplicaIndex] = "3" })
	w.converge()
	w.requireDeleted()
	w.evict(w.workerWithIndex("3"))
	w.converge()
	w.requireIndexes()
}

func TestARollbackRestartsNothingToCloseTheGapOfAScaleDown(t *testing.T) {
	w := runningWorld(t, autoscaling+rolling("maxSurge: 0")+groups(group("g", "replicas: 3, numOfHosts: 2")))
	w.edit(scaleTo(2, w.workerWithIndex("1").Name))
	w.converge()
	w.change(w.workerWithIndex("0"), func(pod *corev1.Pod) { pod.Status.Conditions = nil }) // It is rolled first.
	above := w.workerWithIndex("2")
	w.edit(workerImage("broken"))
	w.rest()
	w.reap()
	w.rest()
	w.failPull(w.pending()[0])

	w.edit(workerImage("ray"))
	w.converge()
	w.requireCondition(rayv1.ConditionUpToDate, true, rayv1.ReasonAllPodsUpToDate)
	got := labelValues(w.workers("g"), rayv1.LabelReplicaIndex)
	if !slices.Equal(got, []string{"0", "0", "2", "2"}) || w.workerWithIndex("2").UID != above.UID {
		t.Errorf("indexes %v after deleting %v", got, w.written(change.VerbDelete, "Pod"))
	}
}
