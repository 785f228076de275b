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

// checkAdopter asks the API server whether the new owner of an orphan still exists. After a deletion
// with --cascade=orphan, a late cache would have us take the children back, and so get them deleted.
func (c *Client) checkAdopter(ctx context.Context, write change.Write) error {
	adopter := metav1.GetControllerOfNoCopy(write.Object)
	if adopter == nil || metav1.GetControllerOfNoCopy(write.Before) != nil {
		return nil
	}
	live := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: adopter.APIVersion, Kind: adopter.Kind}}
	found, err := read(ctx, c.Live, client.ObjectKey{Namespace: write.Object.GetNamespace(), Name: adopter.Name}, live)
	if err != nil || found && live.UID == adopter.UID && live.DeletionTimestamp == nil {
		return err
	}
	return apierrors.NewConflict(schema.GroupResource{Resource: adopter.Kind}, adopter.Name, errors.New("it has been deleted"))
}
