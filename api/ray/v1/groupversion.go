// Package v1 holds the ray.io/v1 API: its four kinds, and the names of the labels, annotations,
// conditions and reasons that other programs rely on.
//
// +kubebuilder:object:generate=true
// +groupName=ray.io
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The kinds of this API.
const (
	KindRayCluster = "RayCluster"
	KindRayJob     = "RayJob"
	KindRayService = "RayService"
	KindRayCronJob = "RayCronJob"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "ray.io", Version: "v1"}

var schemeBuilder runtime.SchemeBuilder

// AddToScheme registers the kinds of this API.
func AddToScheme(scheme *runtime.Scheme) error {
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return schemeBuilder.AddToScheme(scheme)
}

func register(types ...runtime.Object) {
	schemeBuilder.Register(func(scheme *runtime.Scheme) error {
		scheme.AddKnownTypes(GroupVersion, types...)
		return nil
	})
}
