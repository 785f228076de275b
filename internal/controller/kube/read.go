package kube

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/model/change"
)

// objectPointer is a pointer to the API type T.
type objectPointer[T any] interface {
	*T
	client.Object
}

// Get returns an object from reader, or nil if it is not there. One that cannot be decoded gives an
// *UnreadableError.
func Get[T any, P objectPointer[T]](ctx context.Context, reader client.Reader, namespace, name string) (P, error) {
	object := P(new(T))
	if found, err := read(ctx, reader, client.ObjectKey{Namespace: namespace, Name: name}, object); !found {
		return nil, err
	}
	if err := DecodeError(object); err != nil {
		return nil, err
	}
	return object, nil
}

// GetCachedOrLive is Get from the cache, and then from the API server. Use it for a child that is about to
// be created: the cache hides one that is someone else's, and a Service that KubeRay made.
func GetCachedOrLive[T any, P objectPointer[T]](ctx context.Context, c *Client, namespace, name string) (P, error) {
	object := P(new(T))
	if found, err := c.ReadCachedOrLive(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); !found {
		return nil, err
	}
	return object, nil
}

// ReadCachedOrLive is GetCachedOrLive for a kind only known at run time. It reports whether object may be used.
func (c *Client) ReadCachedOrLive(ctx context.Context, key client.ObjectKey, object client.Object) (bool, error) {
	found, err := read(ctx, c.Cache, key, object)
	if !found && (err == nil || isNotCached(err)) {
		found, err = read(ctx, c.Live, key, object)
	}
	if found {
		err = DecodeError(object)
	}
	return found && err == nil, err
}

// read also finds an object that cannot be decoded. Unless only its metadata matters, check Readable.
func read(
	ctx context.Context, reader client.Reader, key client.ObjectKey, object client.Object, opts ...client.GetOption,
) (found bool, err error) {
	switch err := reader.Get(ctx, key, object, opts...); {
	case apierrors.IsNotFound(err):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("read %s %s: %w", change.Kind(object), key.Name, err)
	}
	return true, nil
}

func isNotCached(err error) bool {
	_, ok := errors.AsType[*cache.ErrResourceNotCached](err)
	return ok
}
