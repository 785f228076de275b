package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// Untyped returns a blank object of a kind that has no Go type here.
func Untyped(kind schema.GroupVersionKind) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	return object
}

// OwnsUntyped wakes a controller for its children of these kinds, but not for their status.
func OwnsUntyped(controller *builder.Builder, kinds []schema.GroupVersionKind) {
	changed := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, _ := e.ObjectOld.(*unstructured.Unstructured)
		after, _ := e.ObjectNew.(*unstructured.Unstructured)
		sameSpec := equality.Semantic.DeepEqual(before.Object["spec"], after.Object["spec"])
		return !sameSpec || after.GetDeletionTimestamp() != nil
	}}
	for _, kind := range kinds {
		controller.Owns(Untyped(kind), builder.MatchEveryOwner, builder.WithPredicates(changed))
	}
}

// GetEach fills in blank objects from reader, and returns those that exist.
func GetEach(
	ctx context.Context, reader client.Reader, blanks []*unstructured.Unstructured,
) (found []*unstructured.Unstructured, err error) {
	for _, object := range blanks {
		exists, err := read(ctx, reader, client.ObjectKeyFromObject(object), object)
		if err != nil {
			return nil, err
		}
		if exists {
			found = append(found, object)
		}
	}
	return found, nil
}
