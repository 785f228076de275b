package raypod

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/raystatus"
)

const (
	// explainDelay is when a pod with no container yet is worth a look at its events.
	explainDelay = 15 * time.Second
	// setUpGracePeriod leaves time to attach a disk, about which the kubelet complains meanwhile.
	setUpGracePeriod = 2 * time.Minute
)

// SettingUp reports whether the kubelet has a pod but has started nothing in it. If it cannot mount
// a volume or set up the network, it stays so, and only the pod's events say why.
func SettingUp(pod *corev1.Pod) bool {
	if pod.Status.Phase != corev1.PodPending || pod.Status.StartTime == nil || pod.Status.PodIP != "" {
		return false
	}
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	return len(statuses) > 0 && statuses[0].State.Waiting != nil
}

// ExplainAt returns when to read the events of a pod that is SettingUp.
func ExplainAt(pod *corev1.Pod) time.Time { return pod.Status.StartTime.Add(explainDelay) }

// EventBlocker returns the latest warning about a pod that is SettingUp, but for the scheduler's.
func EventBlocker(pod *corev1.Pod, events []corev1.Event) (raystatus.Blocker, bool) {
	var latest *corev1.Event
	for i := range events {
		event := &events[i]
		if event.Type == corev1.EventTypeWarning && event.Reason != "FailedScheduling" &&
			(latest == nil || latest.LastTimestamp.Before(&event.LastTimestamp)) {
			latest = event
		}
	}
	if latest == nil {
		return raystatus.Blocker{}, false
	}
	return raystatus.Blocker{
		Reason:   latest.Reason,
		Message:  oneLine(latest.Message),
		StallsAt: pod.Status.StartTime.Add(setUpGracePeriod),
	}, true
}
