package record

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func runningPod() *corev1.Pod {
	return &corev1.Pod{
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "ray"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
			{Name: "ray", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
		}},
	}
}

func TestAPodsEndIsGivenItsCause(t *testing.T) {
	type change = func(*corev1.Pod)
	exited := func(reason string, code int32) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: reason, ExitCode: code}}
	}
	exit := func(reason string, code int32) change {
		return func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].State = exited(reason, code) }
	}
	deletion := func(grace int64) change {
		return func(pod *corev1.Pod) {
			pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.Now()), &grace
		}
	}
	restart := func(pod *corev1.Pod) {
		status := &pod.Status.ContainerStatuses[0]
		status.RestartCount, status.LastTerminationState = 1, exited("Error", 2)
	}
	preemption := func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue,
			Reason: "PreemptionByScheduler", Message: "a",
		}}
	}
	eviction := func(pod *corev1.Pod) {
		pod.Status.Phase, pod.Status.Reason, pod.Status.Message = corev1.PodFailed, "Evicted", "low on memory. "
	}
	for name, c := range map[string]struct {
		flushed bool
		changes []change
		want    string
	}{
		"out of memory":    {false, []change{exit("OOMKilled", 137)}, "OOMKilled (exit code 137)"},
		"restarted":        {false, []change{restart}, "Error (exit code 2)"},
		"evicted":          {false, []change{eviction}, "Evicted: low on memory."},
		"preempted":        {false, []change{preemption, deletion(30), exit("Error", 1)}, "PreemptionByScheduler: a"},
		"deleted":          {false, []change{deletion(30), exit("Error", 1), deletion(0)}, "the pod was deleted"},
		"deleted by force": {false, []change{deletion(0)}, "the pod was deleted by force"},
		"planned":          {true, []change{deletion(30), exit("Error", 1), deletion(0)}, ""},
		"flushed, forced":  {true, []change{deletion(0)}, "the pod was deleted by force"},
		"dies as planned":  {true, []change{deletion(30), exit("OOMKilled", 137)}, "OOMKilled (exit code 137)"},
	} {
		pod := runningPod()
		n := (&Recorder{}).newCluster(&rayv1.RayCluster{}).newNode(pod)
		if n.see(pod, present); c.flushed {
			n.readAll(true)
		}
		for _, apply := range c.changes {
			pod = pod.DeepCopy()
			apply(pod)
			n.see(pod, present)
		}
		if n.see(pod, deleted); n.info.Cause != c.want || n.info.Ended.IsZero() {
			t.Errorf("%s: it ended at %v with %q, want %q", name, n.info.Ended, n.info.Cause, c.want)
		}
	}
}

func TestTheSuspensionOfAClusterIsNoLossOfItsPods(t *testing.T) {
	pod := runningPod()
	n := (&Recorder{}).newCluster(&rayv1.RayCluster{Spec: rayv1.RayClusterSpec{Suspend: new(true)}}).newNode(pod)
	n.see(pod, present)
	if n.see(pod, deleted); n.info.Cause != "" {
		t.Errorf("its cause is %q", n.info.Cause)
	}
}
