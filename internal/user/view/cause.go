package view

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// FullCause undoes the shortening with which the operator fits a cause into a column.
func FullCause(object client.Object) string {
	cause := Summarize(object).Cause
	start, cut := strings.CutSuffix(cause, "...")
	for _, conditionType := range []string{rayv1.ConditionStalled, rayv1.ConditionReady} {
		if condition := meta.FindStatusCondition(conditionsOf(object), conditionType); cut && condition != nil && strings.HasPrefix(condition.Message, start) {
			return Headline(condition.Message)
		}
	}
	return cause
}

// Headline returns the first line of a message, without Ray's heading for the lines that follow it.
func Headline(message string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	line, _, _ = strings.Cut(line, ", last available logs")
	return line
}

func conditionsOf(object client.Object) []metav1.Condition {
	switch object := object.(type) {
	case *rayv1.RayCluster:
		return object.Status.Conditions
	case *rayv1.RayJob:
		return object.Status.Conditions
	case *rayv1.RayService:
		return object.Status.Conditions
	case *rayv1.RayCronJob:
		return object.Status.Conditions
	}
	return nil
}
