package harness

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Eventually waits until check returns nil. what completes "waiting for ...".
func (n *Namespace) Eventually(what string, check func() error) {
	n.T.Helper()
	deadline := time.Now().Add(n.Timeout)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			n.T.Fatalf("gave up after %v of waiting for %s: %v", n.Timeout, what, err)
		}
		time.Sleep(n.Interval)
	}
}

// Consistently requires check to return nil throughout a period.
func (n *Namespace) Consistently(what string, period time.Duration, check func() error) {
	n.T.Helper()
	for start := time.Now(); ; time.Sleep(n.Interval) {
		elapsed := time.Since(start)
		if err := check(); err != nil {
			n.T.Fatalf("%s held for only %v: %v", what, elapsed.Round(time.Millisecond), err)
		}
		if elapsed >= period {
			return
		}
	}
}

// Await waits until an object exists and satisfies done, and returns it. what completes
// "waiting for RayJob NAME to ...".
func Await[T any, P Object[T]](n *Namespace, name, what string, done func(*T) bool) P {
	n.T.Helper()
	var object P
	n.Eventually(fmt.Sprintf("%T %s to %s", object, name, what), func() (err error) {
		if object, err = TryGet[T, P](n, name); err == nil && !done(object) {
			err = errors.New("it has not")
		}
		return err
	})
	return object
}

// AwaitExists waits until an object exists, and returns it.
func AwaitExists[T any, P Object[T]](n *Namespace, name string) P {
	n.T.Helper()
	return Await[T, P](n, name, "exist", func(*T) bool { return true })
}

// AwaitGone waits until an object does not exist.
func AwaitGone[T any, P Object[T]](n *Namespace, name string) {
	n.T.Helper()
	n.Eventually(fmt.Sprintf("%T %s to go", P(nil), name), func() error {
		object, err := TryGet[T, P](n, name)
		if err == nil {
			return fmt.Errorf("it exists, with finalizers %v", object.GetFinalizers())
		}
		return client.IgnoreNotFound(err)
	})
}

// AwaitPods waits until exactly count pods match a label selector, and returns them.
func (n *Namespace) AwaitPods(selector string, count int) []corev1.Pod {
	n.T.Helper()
	var pods []corev1.Pod
	n.Eventually(fmt.Sprintf("%d pods with %q", count, selector), func() error {
		if pods = n.Pods(selector); len(pods) != count {
			return fmt.Errorf("there are %d", len(pods))
		}
		return nil
	})
	return pods
}

// AwaitEvent waits for an event with that reason about an object of that name, and returns it.
func (n *Namespace) AwaitEvent(name, reason string) corev1.Event {
	n.T.Helper()
	var found corev1.Event
	n.Eventually(fmt.Sprintf("an event %s about %s", reason, name), func() error {
		var reasons []string
		for _, found = range n.Events(name) {
			if found.Reason == reason {
				return nil
			}
			reasons = append(reasons, found.Reason)
		}
		return fmt.Errorf("there are only %v", reasons)
	})
	return found
}

// PodReady tells whether a pod's Ready condition is true.
func PodReady(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}
