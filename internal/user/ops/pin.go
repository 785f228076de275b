package ops

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Pinned returns a client that refuses to read, and so to act on, a successor of an object that has
// taken its name.
func (c *Client) Pinned(ref Ref, uid types.UID) *Client {
	pinned := *c
	pinned.Kube = pin{c.Kube, ref, uid}
	return &pinned
}

type pin struct {
	client.WithWatch
	ref Ref
	uid types.UID
}

func (p pin) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	err := p.WithWatch.Get(ctx, key, object, options...)
	if err == nil && RefOf(object) == p.ref && object.GetUID() != p.uid {
		return refuse("%s has been replaced by another of that name", p.ref)
	}
	return err
}
