package integration

import (
	"fmt"
	"os"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora-ray/remora/test/harness"
)

var podsWithIP atomic.Int32

// NewPodIP returns an unused loopback address, on which a test can listen in place of a pod. The
// process ID is part of it, so that two runs on one machine are unlikely to meet.
func NewPodIP() string {
	n := podsWithIP.Add(1)
	return fmt.Sprintf("127.%d.%d.%d", 1+os.Getpid()%254, n/250, 1+n%250)
}

// RunPod reports a pod as running but not ready, and returns it with its IP.
func (e *Env) RunPod(name string) *corev1.Pod {
	e.T.Helper()
	return harness.EditStatus(e.Namespace, name, func(pod *corev1.Pod) { setRunning(pod, false) })
}

// ReadyPod reports a pod as running and ready, and returns it with its IP.
func (e *Env) ReadyPod(name string) *corev1.Pod {
	e.T.Helper()
	return harness.EditStatus(e.Namespace, name, func(pod *corev1.Pod) { setRunning(pod, true) })
}

// ReadyPods waits until exactly count pods match a label selector, and reports them ready.
func (e *Env) ReadyPods(selector string, count int) []corev1.Pod {
	e.T.Helper()
	pods := e.AwaitPods(selector, count)
	for i := range pods {
		pods[i] = *e.ReadyPod(pods[i].Name)
	}
	return pods
}

// EndPod reports that a pod's containers have exited for good, for a reason such as "Completed",
// "Error" or "OOMKilled".
func (e *Env) EndPod(name string, exitCode int32, reason string) *corev1.Pod {
	e.T.Helper()
	return harness.EditStatus(e.Namespace, name, func(pod *corev1.Pod) {
		phase := corev1.PodFailed
		if exitCode == 0 {
			phase = corev1.PodSucceeded
		}
		setState(pod, phase, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: exitCode, Reason: reason, StartedAt: pod.CreationTimestamp, FinishedAt: metav1.Now(),
		}}, false)
	})
}

// MarkWaiting reports that a pod's containers cannot start, for a reason such as "ImagePullBackOff".
func (e *Env) MarkWaiting(name, reason, message string) *corev1.Pod {
	e.T.Helper()
	return harness.EditStatus(e.Namespace, name, func(pod *corev1.Pod) {
		setState(pod, corev1.PodPending,
			corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}, false)
	})
}

// MarkUnschedulable reports, as the scheduler does, that no node fits a pod.
func (e *Env) MarkUnschedulable(name, message string) *corev1.Pod {
	e.T.Helper()
	return harness.EditStatus(e.Namespace, name, func(pod *corev1.Pod) {
		setCondition(pod, corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
			Message: message,
		})
	})
}

func setRunning(pod *corev1.Pod, ready bool) {
	running := &corev1.ContainerStateRunning{StartedAt: pod.CreationTimestamp}
	setState(pod, corev1.PodRunning, corev1.ContainerState{Running: running}, ready)
}

// setState puts a scheduled pod's containers into one state, keeping their restart counts.
func setState(pod *corev1.Pod, phase corev1.PodPhase, state corev1.ContainerState, ready bool) {
	status := &pod.Status
	status.Phase, status.StartTime = phase, &pod.CreationTimestamp
	if status.PodIP == "" {
		status.PodIP = NewPodIP()
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}
	if len(status.ContainerStatuses) == 0 {
		for _, container := range pod.Spec.Containers {
			status.ContainerStatuses = append(status.ContainerStatuses,
				corev1.ContainerStatus{Name: container.Name, Image: container.Image})
		}
	}
	for i := range status.ContainerStatuses {
		container := &status.ContainerStatuses[i]
		container.State, container.Ready, container.Started = state, ready, new(state.Running != nil)
	}
	setReadiness(pod, ready)
}

func setReadiness(pod *corev1.Pod, ready bool) {
	setCondition(pod, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue})
	for _, kind := range []corev1.PodConditionType{corev1.ContainersReady, corev1.PodReady} {
		condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue}
		if !ready {
			condition.Status, condition.Reason = corev1.ConditionFalse, "ContainersNotReady"
		}
		setCondition(pod, condition)
	}
}

func setCondition(pod *corev1.Pod, condition corev1.PodCondition) {
	condition.LastTransitionTime = metav1.Now()
	for i, old := range pod.Status.Conditions {
		if old.Type == condition.Type {
			if old.Status == condition.Status {
				condition.LastTransitionTime = old.LastTransitionTime
			}
			pod.Status.Conditions[i] = condition
			return
		}
	}
	pod.Status.Conditions = append(pod.Status.Conditions, condition)
}
