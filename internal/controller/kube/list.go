package kube

import (
	"context"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// List returns objects that it shares with the cache, and that must not be changed.
func List[T client.Object](
	ctx context.Context, reader client.Reader, into client.ObjectList, namespace string, options ...client.ListOption,
) (objects []T, err error) {
	options = append(options, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	if err := reader.List(ctx, into, options...); err != nil {
		return nil, fmt.Errorf("list %ss: %w", reflect.TypeFor[T]().Elem().Name(), err)
	}
	err = meta.EachListItem(into, func(object runtime.Object) error {
		objects = append(objects, object.(T))
		return nil
	})
	return objects, err
}

// IndexBy lists an object under one key, unless that is empty.
func IndexBy[T client.Object](keyOf func(T) string) client.IndexerFunc {
	return func(object client.Object) []string {
		if key := keyOf(object.(T)); key != "" {
			return []string{key}
		}
		return nil
	}
}
