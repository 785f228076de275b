package view

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
)

// commonFields are those that the kinds have in common, each in a Go type of its own.
type commonFields struct {
	kind       Kind
	suspend    bool
	managedBy  *string
	conditions []metav1.Condition
}

func fieldsOf(object client.Object) commonFields {
	switch o := object.(type) {
	case *rayv1.RayCluster:
		return commonFields{Cluster, ptr.Deref(o.Spec.Suspend, false), o.Spec.ManagedBy, o.Status.Conditions}
	case *rayv1.RayJob:
		return commonFields{Job, o.Spec.Suspend, o.Spec.ManagedBy, o.Status.Conditions}
	case *rayv1.RayService:
		return commonFields{Service, o.Spec.Suspend, o.Spec.ManagedBy, o.Status.Conditions}
	case *rayv1.RayCronJob:
		return commonFields{CronJob, o.Spec.Suspend, nil, o.Status.Conditions}
	case *v1alpha1.RayClusterPool:
		return commonFields{Pool, false, nil, o.Status.Conditions}
	}
	return commonFields{}
}

// ExternalManager names the controller that runs an object in the operator's place, if one does.
func ExternalManager(object client.Object) string {
	if managedBy := fieldsOf(object).managedBy; rayv1.ManagedElsewhere(managedBy) {
		return *managedBy
	}
	return ""
}

// HasCondition reports whether a condition of an object is true.
func HasCondition(object client.Object, conditionType string) bool {
	return meta.IsStatusConditionTrue(fieldsOf(object).conditions, conditionType)
}
