package raycluster

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/raycluster/plan"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
)

func groups(specs ...string) string { return "workerGroupSpecs: [" + strings.Join(specs, ", ") + "]\n" }

func scaleTo(replicas int32, toDelete ...string) func(*rayv1.RayClusterSpec) {
	return func(spec *rayv1.RayClusterSpec) {
		spec.WorkerGroupSpecs[0].Replicas = &replicas
		spec.WorkerGroupSpecs[0].ScaleStrategy.WorkersToDelete = toDelete
	}
}

func TestAGroupGetsItsReplicasWithinItsBounds(t *testing.T) {
	for fields, want := range map[string]int{
		"replicas: 3":                    3,
		"replicas: 1, minReplicas: 2":    2,
		"replicas: 9, maxReplicas: 4":    4,
		"replicas: -1":                   0,
		"replicas: 2, numOfHosts: 3":     6,
		"minReplicas: 2, suspend: true":  0,
		"replicas: 300, numOfHosts: 1":   300,
		"replicas: 100, numOfHosts: 3  ": 300,
	} {
		w := runningWorld(t, groups(group("g", fields)))
		got, status := len(w.workers("g")), w.cluster.Status
		if got != want || int(status.DesiredWorkerReplicas) != want || int(status.WorkerGroups[0].Ready) != want {
			t.Errorf("%s: %d workers and the status %+v, want %d", fields, got, status.WorkerGroups, want)
		}
	}
}

func TestOneReconcileCreatesOneBatchOfWholeReplicas(t *testing.T) {
	w := newWorld(t, groups(group("big", "replicas: 1000, numOfHosts: 10"), group("small", "replicas: 1")))
	w.reconcile()
	if big, small := len(w.workers("big")), len(w.workers("small")); big != 260 || small != 1 {
		t.Errorf("made %d and %d pods, want 260 and 1", big, small)
	}
}

func TestABatchGrowsWithTheCluster(t *testing.T) {
	w := worldOf(t, 7_999)
	w.cluster.Spec.WorkerGroupSpecs[0].Replicas = new(int32(10_000))
	p := plan.Decide(w.cluster, w.snapshot(w.cluster, w.pods), w.settings, w.now)
	if len(p.Batches) != 1 || len(p.Batches[0].Writes) != 500 {
		t.Errorf("got %d batches, want one of 500 pods", len(p.Batches))
	}
}

func TestScalingDownByOneDeletesOnePodHoweverSlowlyItGoes(t *testing.T) {
	w := runningWorld(t, groups(group("g", "replicas: 10")))
	highest := w.workers("g")[9]
	w.edit(scaleTo(9))
	w.rest()
	w.requireDeleted(highest)
	if created := w.written(change.VerbCreate, "Pod"); len(created) > 0 {
		t.Errorf("created %d pods", len(created))
	}
}

func TestScalingDownTakesPodsThatDoNoWorkFirst(t *testing.T) {
	w := runningWorld(t, groups(group("g", "replicas: 4")))
	pods := w.workers("g")
	w.change(pods[0], func(pod *corev1.Pod) { pod.Status.Conditions = nil })
	w.change(pods[1], func(pod *corev1.Pod) {
		pod.Spec.NodeName, pod.Status = "", corev1.PodStatus{Phase: corev1.PodPending}
	})
	for i, want := range [][]*corev1.Pod{{pods[1]}, {pods[0], pods[1]}, {pods[0], pods[1], pods[3]}} {
		w.edit(scaleTo(int32(3 - i)))
		w.rest()
		w.requireDeleted(want...)
	}
}

func TestWithAnAutoscalerOnlyNamedPodsGo(t *testing.T) {
	w := runningWorld(t, "enableInTreeAutoscaling: true\n"+groups(group("g", "replicas: 3")))
	named := w.workers("g")[0]
	w.edit(scaleTo(1, named.Name))
	w.converge()
	w.requireDeleted(named)
	w.requireCondition(rayv1.ConditionReady, true, rayv1.ReasonAllPodsReady)

	w.settings.DeleteSurplus = true
	w.converge()
	if got := len(w.workers("g")); got != 1 {
		t.Errorf("with surplus deletion %d workers are left, want 1", got)
	}
}

func TestWorkersToDeleteReachesOnlyTheGroupsOwnPods(t *testing.T) {
	w := runningWorld(t, groups(group("g", "replicas: 2"), group("other", "replicas: 1")))
	own := w.workers("g")[0]
	foreign := w.addForeignPod("lookalike", "worker", "g")
	w.edit(scaleTo(2, own.Name, w.head().Name, w.workers("other")[0].Name, foreign.Name, "absent"))
	w.converge()
	w.requireDeleted(own)
	if got := len(w.workers("g")); got != 2 {
		t.Errorf("%d workers, want the named one replaced", got)
	}
}

func TestADeadWorkerIsReplacedUnderItsIndex(t *testing.T) {
	for name, kill := range map[string]func(*corev1.Pod){
		"failed":    func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed },
		"succeeded": func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded },
		"outlived by a sidecar": func(pod *corev1.Pod) {
			pod.Spec.RestartPolicy = corev1.RestartPolicyNever
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{
				{Name: "a-sidecar"},
				{Name: "ray", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}},
			}
		},
	} {
		w := runningWorld(t, groups(group("g", "replicas: 2")))
		victim := w.workers("g")[0]
		w.change(victim, kill)
		w.reconcile()
		w.requireDeleted(victim)
		if got := labelValues(w.workers("g"), rayv1.LabelReplicaIndex); !slices.Equal(got, []string{"0", "1"}) {
			t.Errorf("%s: indexes %v", name, got)
		}
	}
}

func TestPodsThatFailAtStartAreReplacedEverMoreSlowly(t *testing.T) {
	w := runningWorld(t, groups(group("g", "replicas: 1")))
	var pauses []time.Duration
	for range 10 {
		w.crash(w.workers("g")[0], 0)
		w.rest()
		crashedAt := w.now
		for raypod.Dead(w.workers("g")[0]) {
			w.requireCondition(rayv1.ConditionStalled, true, "Error")
			w.now = w.wakeAt
			w.rest()
		}
		pauses = append(pauses, w.now.Sub(crashedAt)/time.Second)
		w.reap()
	}
	if want := []time.Duration{0, 0, 5, 10, 20, 40, 80, 160, 300, 300}; !slices.Equal(pauses, want) {
		t.Errorf("paused for %d seconds, want %d", pauses, want)
	}

	w.crash(w.workers("g")[0], time.Hour)
	if w.rest(); raypod.Dead(w.workers("g")[0]) {
		t.Error("a pod that had run for an hour was not replaced at once")
	}
	w.crash(w.workers("g")[0], 0)
	w.edit(func(spec *rayv1.RayClusterSpec) {
		spec.WorkerGroupSpecs[0].Template.Spec.Containers[0].Image = "mended"
	})
	if w.rest(); raypod.Dead(w.workers("g")[0]) {
		t.Error("an edit did not end the pause")
	}
}

func TestTheWorkersOfARemovedGroupGoBeforeTheirPolicy(t *testing.T) {
	w := runningWorld(t, "networkPolicy: {}\n"+groups(group("g", "replicas: 1"), group("old", "replicas: 2")))
	old := w.workers("old")
	w.edit(func(spec *rayv1.RayClusterSpec) { spec.WorkerGroupSpecs = spec.WorkerGroupSpecs[:1] })
	w.rest()
	w.requireDeleted(old...)
	if gone := w.written(change.VerbDelete, "NetworkPolicy"); len(gone) > 0 {
		t.Fatalf("%v went while its pods still ran", gone)
	}
	w.converge()
	if gone := w.written(change.VerbDelete, "NetworkPolicy"); !slices.Equal(gone, []string{"c-workers-old"}) {
		t.Errorf("deleted the policies %v", gone)
	}
}

func TestOneGroupsRefusalHoldsUpNoOther(t *testing.T) {
	w := newWorld(t, groups(group("gpu", "replicas: 5"), group("cpu", "replicas: 2")))
	w.refuse = func(write change.Write) error {
		if write.Object.GetLabels()[rayv1.LabelGroup] == "gpu" {
			return forbidden("exceeded quota: gpus")
		}
		return nil
	}
	w.converge()
	w.requireCondition(rayv1.ConditionReplicaFailure, true, rayv1.ReasonFailedCreateWorkerPod)
	w.requireCondition(rayv1.ConditionProvisioned, false, rayv1.ReasonPodsProvisioning)
	if got := len(w.workers("cpu")); got != 2 || !strings.Contains(w.cluster.Status.Cause, "exceeded quota: gpus") {
		t.Errorf("%d other workers, and the cause %q", got, w.cluster.Status.Cause)
	}
}

func TestAMultiHostReplicaGoesAsOne(t *testing.T) {
	for name, hit := range map[string]func(*world, *corev1.Pod){
		"a host fails":      func(w *world, pod *corev1.Pod) { w.crash(pod, time.Hour) },
		"a host is evicted": (*world).evict,
		"a host vanishes":   func(w *world, pod *corev1.Pod) { w.evict(pod); w.reap() },
		"a host is named":   func(w *world, pod *corev1.Pod) { w.edit(scaleTo(2, pod.Name)) },
	} {
		w := runningWorld(t, groups(group("g", "replicas: 2, numOfHosts: 2")))
		before := w.workers("g")
		hit(w, before[0])
		w.converge()
		after := w.workers("g")
		if len(after) != 4 || after[0].UID != before[2].UID || after[1].UID != before[3].UID ||
			!slices.Equal(labelValues(after, rayv1.LabelHostIndex), []string{"0", "0", "1", "1"}) ||
			len(slices.Compact(labelValues(after, rayv1.LabelReplicaName))) != 2 {
			t.Errorf("%s: want one replica kept and one new, got %v", name, labelValues(after, rayv1.LabelReplicaName))
		}
	}
}

func TestAHalfMadeReplicaIsCompletedAndNotTornDown(t *testing.T) {
	w := newWorld(t, groups(group("g", "replicas: 1, numOfHosts: 4")))
	w.quota(3)
	w.converge()
	w.now = w.now.Add(time.Hour)
	w.rest()
	w.refuse = nil
	w.converge()
	w.requireDeleted()
	if got := labelValues(w.workers("g"), rayv1.LabelHostIndex); !slices.Equal(got, []string{"0", "1", "2", "3"}) {
		t.Errorf("hosts %v", got)
	}
}

func TestChangingNumOfHostsReplacesReplicasOfTheOldShape(t *testing.T) {
	for _, hosts := range [][2]int32{{1, 2}, {2, 1}, {2, 3}, {3, 2}} {
		w := newWorld(t, groups(group("g", "replicas: 2")))
		w.cluster.Spec.WorkerGroupSpecs[0].NumOfHosts = hosts[0]
		w.converge()
		old := w.workers("g")
		w.edit(func(spec *rayv1.RayClusterSpec) { spec.WorkerGroupSpecs[0].NumOfHosts = hosts[1] })
		w.converge()
		w.requireDeleted(old...)
		if got := len(w.workers("g")); got != 2*int(hosts[1]) {
			t.Errorf("from %d to %d hosts: %d pods", hosts[0], hosts[1], got)
		}
	}
}

func TestWithoutIndexingEachHostIsAPlainPod(t *testing.T) {
	w := newWorld(t, groups(group("g", "replicas: 2, numOfHosts: 2")))
	w.settings.Manifest.NoMultiHostIndexing = true
	w.converge()
	victim := w.workers("g")[0]
	w.crash(victim, time.Hour)
	w.converge()
	w.requireDeleted(victim)
	if got := labelValues(w.workers("g"), rayv1.LabelReplicaIndex); !slices.Equal(got, []string{"", "", "", ""}) {
		t.Errorf("indexes %q", got)
	}
}

func TestAReplicaThatOnceWasWholeIsNeverPatchedUp(t *testing.T) {
	w := newWorld(t, groups(group("g", "replicas: 2, numOfHosts: 2")))
	w.quota(4)
	w.converge()
	whole := w.workers("g")[:2]
	w.evict(whole[0])
	w.reap()
	w.reconcile()
	w.requireDeleted(whole[1])
}

func TestAdoptedHostsWithoutReplicaLabelsAreKept(t *testing.T) {
	w := newWorld(t, groups(group("g", "replicas: 2, numOfHosts: 2")))
	w.settings.Manifest.NoMultiHostIndexing = true
	w.converge()
	w.settings.Manifest.NoMultiHostIndexing = false
	w.converge()
	w.requireDeleted()
	w.requireWarning("without replica labels")
}

func TestAServersErrorDoesNotStallACluster(t *testing.T) {
	w := newWorld(t, "")
	w.refuse = func(change.Write) error { return apierrors.NewTimeoutError("slow", 1) }
	w.rest()
	w.requireCondition(rayv1.ConditionReady, false, "FailedToCreateService")
	w.requireCondition(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks)
}
