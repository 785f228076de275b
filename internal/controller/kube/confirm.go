package kube

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/model/change"
)

// Confirm fails with a conflict unless the API server still has this very version of owner. Call it
// before a write to a child that rests on the owner's spec, which the write itself cannot name.
func (c *Client) Confirm(ctx context.Context, owner client.Object) error {
	live := Blank(owner)
	found, err := read(ctx, c.Live, client.ObjectKeyFromObject(owner), live)
	if err != nil || found && live.GetResourceVersion() == owner.GetResourceVersion() {
		return err
	}
	return apierrors.NewConflict(schema.GroupResource{Resource: change.Kind(owner)}, owner.GetName(), errors.New("it has changed"))
}
