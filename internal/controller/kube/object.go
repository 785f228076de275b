package kube

import (
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Blank returns an object with the kind, namespace and name of like, and nothing else.
func Blank(like client.Object) client.Object {
	object := reflect.New(reflect.TypeOf(like).Elem()).Interface().(client.Object)
	if untyped, ok := object.(*unstructured.Unstructured); ok {
		untyped.SetGroupVersionKind(like.GetObjectKind().GroupVersionKind())
	}
	object.SetNamespace(like.GetNamespace())
	object.SetName(like.GetName())
	return object
}

func overwrite(target, source client.Object) {
	reflect.ValueOf(target).Elem().Set(reflect.ValueOf(source).Elem())
}
