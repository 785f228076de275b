package raycluster

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

func TestReadyIsLiveWhileStateKeepsItsMilestone(t *testing.T) {
	w := runningWorld(t, twoWorkers)
	w.evict(w.head())
	w.reap()
	w.rest()
	w.change(w.head(), func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable",
			Message: "0/3 nodes are available",
		}}
	})
	w.rest()
	w.requireCondition(rayv1.ConditionReady, false, "Unschedulable")
	w.requireCondition(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks)
	w.requireCondition(rayv1.ConditionProvisioned, true, rayv1.ReasonPodsReadyFirstTime)
	status := w.cluster.Status
	if status.State != rayv1.ClusterStateReady ||
		!strings.HasPrefix(status.Cause, "Unschedulable: 0/3 nodes are available") {
		t.Errorf("state %q, cause %q", status.State, status.Cause)
	}

	w.now = w.wakeAt
	w.rest()
	w.requireCondition(rayv1.ConditionStalled, true, "Unschedulable")
}

func TestMovingCountsAreWrittenSeldomAndReadinessAtOnce(t *testing.T) {
	w := newWorld(t, groups(group("g", "replicas: 100")))
	w.rest()
	w.start(w.head())
	w.rest()
	writes := 0
	for _, pod := range w.workers("g") {
		w.start(pod)
		w.now = w.now.Add(100 * time.Millisecond)
		if w.reconcile() {
			writes++
		} else if w.wakeAt.IsZero() {
			t.Fatal("a count was put off with no wake-up")
		}
	}
	w.requireCondition(rayv1.ConditionReady, true, rayv1.ReasonAllPodsReady)
	if writes != 4 {
		t.Errorf("%d status writes in 10 s, want 4", writes)
	}
}

func TestDesiredResourcesCountClampedReplicasAndSidecars(t *testing.T) {
	workers := groups(group("g", "replicas: 9, minReplicas: 1, maxReplicas: 2, numOfHosts: 2"))
	status := runningWorld(t, autoscaling+workers).cluster.Status
	if status.DesiredCPU.String() != "5500m" || status.DesiredMemory.String() != "5632Mi" ||
		status.MinWorkerReplicas != 2 || status.MaxWorkerReplicas != 4 {
		t.Errorf("%s CPUs, %s, from %d to %d workers", &status.DesiredCPU, &status.DesiredMemory,
			status.MinWorkerReplicas, status.MaxWorkerReplicas)
	}
}

func TestADeadAutoscalerShows(t *testing.T) {
	w := runningWorld(t, "enableInTreeAutoscaling: true")
	w.requireCondition(rayv1.ConditionAutoscalerReady, true, rayv1.ReasonAutoscalerRunning)
	w.change(w.head(), func(pod *corev1.Pod) {
		pod.Status.Conditions[0] = corev1.PodCondition{
			Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: "ContainersNotReady",
		}
		*raypod.ContainerStatus(pod, rayspec.AutoscalerContainer) = corev1.ContainerStatus{
			Name:  rayspec.AutoscalerContainer,
			State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error"}},
		}
	})
	w.rest()
	w.requireDeleted()
	w.requireCondition(rayv1.ConditionAutoscalerReady, false, "Error")
	w.requireCondition(rayv1.ConditionHeadPodReady, false, "Error")
	if cause := w.cluster.Status.Cause; !strings.Contains(cause, "container autoscaler exited with code 1") {
		t.Errorf("the cause is %q", cause)
	}
}

func TestAPodThatTheKubeletCannotSetUpIsLookedAtAgain(t *testing.T) {
	w := newWorld(t, "")
	w.rest()
	w.change(w.head(), func(pod *corev1.Pod) {
		pod.Status.StartTime = new(metav1.NewTime(w.now))
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{
			{State: waiting("ContainerCreating")},
		}
	})
	if w.rest(); !w.wakeAt.Equal(raypod.ExplainAt(w.head())) {
		t.Fatalf("wakes at %v", w.wakeAt)
	}
	w.now = w.wakeAt
	w.kubeletWarning = &raystatus.Blocker{Reason: "FailedMount", Message: "configmap not found", Stalled: true}
	w.rest()
	w.requireCondition(rayv1.ConditionReady, false, "FailedMount")
}

func TestARayServicesIdleWorkersDoNotKeepItsClusterFromBeingReady(t *testing.T) {
	w := newWorld(t, twoWorkers)
	w.cluster.Labels = map[string]string{rayv1.LabelOriginatedKind: rayv1.KindRayService}
	w.converge()
	w.change(w.workers("g")[0], func(pod *corev1.Pod) { pod.Status.Conditions = nil })
	w.converge()
	w.requireCondition(rayv1.ConditionReady, true, rayv1.ReasonAllPodsReady)
}

func TestAnAutoscalerThatOutlivedItsRayIsRenewedOrReported(t *testing.T) {
	for _, noticedAfter := range []time.Duration{time.Second, time.Hour} {
		w := runningWorld(t, "enableInTreeAutoscaling: true")
		w.now = w.now.Add(time.Hour)
		w.change(w.head(), func(pod *corev1.Pod) {
			ray := raypod.RayStatus(pod)
			ray.RestartCount, ray.State.Running.StartedAt = 1, metav1.NewTime(w.now)
		})
		head := w.head()
		w.now = w.now.Add(noticedAfter)
		w.converge()
		if noticedAfter < startPeriod {
			w.requireDeleted(head)
			w.requireCondition(rayv1.ConditionAutoscalerReady, true, rayv1.ReasonAutoscalerRunning)
		} else {
			w.requireDeleted()
			w.requireCondition(rayv1.ConditionAutoscalerReady, false, "RayRestarted")
		}
	}
}
