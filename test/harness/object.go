package harness

import (
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Object is a pointer to an API type, so that a call can name or infer the type alone.
type Object[T any] interface {
	*T
	client.Object
}

// TryGet reads an object that may not exist.
func TryGet[T any, P Object[T]](n *Namespace, name string) (P, error) {
	object := P(new(T))
	return object, n.Client.Get(n.T.Context(), client.ObjectKey{Namespace: n.Name, Name: name}, object)
}

// Get reads an object: Get[rayv1.RayJob](n, "name").
func Get[T any, P Object[T]](n *Namespace, name string) P {
	n.T.Helper()
	object, err := TryGet[T, P](n, name)
	n.Must(err)
	return object
}

// Edit changes an object, starting over if someone else writes first.
func Edit[T any, P Object[T]](n *Namespace, name string, change func(*T)) P {
	n.T.Helper()
	return edit[T, P](n, name, change, func(object P) error { return n.Client.Update(n.T.Context(), object) })
}

// EditStatus is Edit for the status.
func EditStatus[T any, P Object[T]](n *Namespace, name string, change func(*T)) P {
	n.T.Helper()
	return edit[T, P](n, name, change, func(object P) error { return n.Client.Status().Update(n.T.Context(), object) })
}

func edit[T any, P Object[T]](n *Namespace, name string, change func(*T), write func(P) error) P {
	n.T.Helper()
	backoff := retry.DefaultRetry
	backoff.Steps = 50
	var object P
	n.Must(retry.RetryOnConflict(backoff, func() error {
		object = Get[T, P](n, name)
		change(object)
		return write(object)
	}))
	return object
}
