package ops

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/user/view"
)

// Pinned returns a client that refuses to read, and so to act on, a successor of an object that has
// taken its name.
func (c *Client) Pinned(ref view.Ref, uid types.UID) *Client {
	pinned := *c
	pinned.Kube = pin{c.Kube, ref, uid}
	return &pinned
}

type pin struct {
	client.WithWatch
	ref view.Ref
	uid types.UID
}

func (p pin) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	err := p.WithWatch.Get(ctx, key, object, options...)
	if err == nil && view.RefOf(object) == p.ref && object.GetUID() != p.uid {
		return view.Refuse("%s has been replaced by another of that name", p.ref)
	}
	return err
}
