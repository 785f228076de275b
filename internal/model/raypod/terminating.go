package raypod

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// kubeletTimeout is how long past a pod's grace period its kubelet may take to confirm its end.
	kubeletTimeout = time.Minute
	// finalizerTimeout is how long someone's finalizer may hold a pod that has ended.
	finalizerTimeout = 30 * time.Second
)

// AbandonedAt returns when to stop waiting for a deleted pod, or the zero time if it is not deleted.
// A pod on a dead node stays for ever, as no kubelet confirms its end. Unless it is Finished, it may
// even still run there.
func AbandonedAt(pod *corev1.Pod) time.Time {
	switch {
	case pod.DeletionTimestamp == nil:
		return time.Time{}
	case Finished(pod):
		return pod.DeletionTimestamp.Add(finalizerTimeout)
	}
	return UnconfirmedAt(pod.DeletionTimestamp.Time) // The timestamp is the end of the grace period.
}

// UnconfirmedAt returns when to stop waiting for a kubelet to confirm that a pod has ended.
func UnconfirmedAt(graceEnd time.Time) time.Time { return graceEnd.Add(kubeletTimeout) }

// Abandoned reports whether a pod's AbandonedAt has come.
func Abandoned(pod *corev1.Pod, now time.Time) bool {
	at := AbandonedAt(pod)
	return !at.IsZero() && !now.Before(at)
}

// ForceAdvice tells how to end the wait for an abandoned pod, where only a person may.
func ForceAdvice(pod *corev1.Pod) string {
	return fmt.Sprintf("once node %s is off for certain, run: kubectl delete pod %s --namespace %s --force",
		pod.Spec.NodeName, pod.Name, pod.Namespace)
}
