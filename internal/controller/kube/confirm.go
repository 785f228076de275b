package kube

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/model/change"
)

// Confirm fails with a conflict unless the API server still has this very version of owner. Call it
// before a write to a child that depends on the owner's spec: that write can lock only the child.
func (c *Client) Confirm(ctx context.Context, owner client.Object) error {
	live := Blank(owner)
	found, err := read(ctx, c.Live, client.ObjectKeyFromObject(owner), live)
	if err != nil || found && live.GetResourceVersion() == owner.GetResourceVersion() {
		return err
	}
	return conflict(change.Kind(owner), owner.GetName(), "it has changed")
}

// confirmAdopter asks the API server whether the new owner of an orphan still exists. After a deletion
// with --cascade=orphan, a stale cache would have us adopt the children again, and so get them deleted.
func (c *Client) confirmAdopter(ctx context.Context, write change.Write) error {
	adopter := metav1.GetControllerOfNoCopy(write.Object)
	if adopter == nil || metav1.GetControllerOfNoCopy(write.Before) != nil {
		return nil
	}
	live := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: adopter.APIVersion, Kind: adopter.Kind}}
	found, err := read(ctx, c.Live, client.ObjectKey{Namespace: write.Object.GetNamespace(), Name: adopter.Name}, live)
	if err != nil || found && live.UID == adopter.UID && live.DeletionTimestamp == nil {
		return err
	}
	return conflict(adopter.Kind, adopter.Name, "it has been deleted")
}

func conflict(kind, name, why string) error {
	return apierrors.NewConflict(schema.GroupResource{Resource: kind}, name, errors.New(why))
}
