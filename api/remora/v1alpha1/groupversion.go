// Package v1alpha1 holds the kinds that KubeRay lacks.
//
// +kubebuilder:object:generate=true
// +groupName=remora.ray.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is that of the kinds in this package.
var GroupVersion = schema.GroupVersion{Group: "remora.ray.io", Version: "v1alpha1"}

// AddToScheme registers the kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Ticket{}, &TicketList{}, &RayClusterPool{}, &RayClusterPoolList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
