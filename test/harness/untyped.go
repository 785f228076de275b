package harness

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// AwaitKind waits until the API server serves a namespaced kind.
func (n *Namespace) AwaitKind(api, kind string) {
	n.T.Helper()
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": api, "kind": kind + "List"}}
	n.Eventually(kind+" of "+api, func() error { return n.Client.List(n.T.Context(), list) })
}

// TryGetUntyped is TryGet for a kind that has no Go type here.
func (n *Namespace) TryGetUntyped(api, kind, name string) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": api, "kind": kind}}
	return object, n.Client.Get(n.T.Context(), client.ObjectKey{Namespace: n.Name, Name: name}, object)
}

// AwaitUntypedGone is AwaitGone for a kind that has no Go type here.
func (n *Namespace) AwaitUntypedGone(api, kind, name string) {
	n.T.Helper()
	n.Eventually(kind+" "+name+" to go", func() error {
		if _, err := n.TryGetUntyped(api, kind, name); err != nil {
			return client.IgnoreNotFound(err)
		}
		return errors.New("it exists")
	})
}
