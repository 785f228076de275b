package cli

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/ops"
)

// fullCause undoes the shortening with which the operator fits a cause into a column.
func fullCause(object client.Object) string {
	var conditions []metav1.Condition
	switch object := object.(type) {
	case *rayv1.RayJob:
		conditions = object.Status.Conditions
	case *rayv1.RayService:
		conditions = object.Status.Conditions
	}
	cause, _, _ := strings.Cut(ops.Summarize(object).Cause, ", last available logs") // Ray's heading for lines that a cause lacks.
	start, cut := strings.CutSuffix(cause, "...")
	for _, conditionType := range []string{rayv1.ConditionStalled, rayv1.ConditionReady} {
		if condition := meta.FindStatusCondition(conditions, conditionType); cut && condition != nil && strings.HasPrefix(condition.Message, start) {
			return firstLine(condition.Message)
		}
	}
	return cause
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}

// managedElsewhere names the controller that runs an object in the operator's place, if one does.
func managedElsewhere(object client.Object) string {
	var managedBy *string
	switch object := object.(type) {
	case *rayv1.RayCluster:
		managedBy = object.Spec.ManagedBy
	case *rayv1.RayJob:
		managedBy = object.Spec.ManagedBy
	case *rayv1.RayService:
		managedBy = object.Spec.ManagedBy
	}
	if !rayv1.ManagedElsewhere(managedBy) {
		return ""
	}
	return *managedBy
}
