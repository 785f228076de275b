package view

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// reasonQueued is for a wait for Kueue, which no condition has a reason for.
const reasonQueued = "Queued"

// A Cause is the first thing that blocks an object, or why it failed. The zero value is no cause.
type Cause struct {
	// Reason is that of the condition that reports it, if one does.
	Reason string
	// Text is for people.
	Text string
}

// CauseOf returns the cause that an object's own status gives. Inspection.Diagnose looks further.
func CauseOf(object client.Object) Cause {
	summary, conditions := Summarize(object), fieldsOf(object).conditions
	source := meta.FindStatusCondition(conditions, rayv1.ConditionStalled)
	if source == nil || source.Status != metav1.ConditionTrue {
		source = meta.FindStatusCondition(conditions, rayv1.ConditionReady)
	}
	switch {
	case summary.Cause == "", summary.State == stateUnreadable:
		return Cause{Text: summary.Cause}
	case waitsForKueue(object, summary):
		return Cause{Reason: reasonQueued, Text: summary.Cause}
	// A service's Ready is about its endpoints, whatever else it waits for.
	case source == nil, summary.Kind == Service && source.Type == rayv1.ConditionReady:
		return Cause{Text: summary.Cause}
	// A cluster's status.cause is whole. That of the other kinds may be cut to fit a column.
	case summary.Kind == Cluster, source.Message == "", source.Message == summary.Cause:
		return Cause{Reason: source.Reason, Text: summary.Cause}
	}
	return Cause{Reason: source.Reason, Text: raystatus.Headline(source.Message)}
}

// waitsForKueue reports whether a job or a service has nothing to wait for but its admission.
func waitsForKueue(object client.Object, summary Summary) bool {
	switch object := object.(type) {
	case *rayv1.RayJob:
		return summary.State == stateQueued && object.Status.Cause == ""
	case *rayv1.RayService:
		spec := &object.Spec.RayClusterSpec
		// An evicted service stays Ready until its pods are gone.
		queued := rayspec.Queued(object, spec) && ptr.Deref(spec.Suspend, false) &&
			!HasCondition(object, rayv1.ConditionReady)
		return summary.Health != Stuck && (queued || HasCondition(object, rayv1.ConditionAwaitingQuota))
	}
	return false
}

// Progress says what an object is doing to a user who waits for it. It is empty if that is not worth a line.
func Progress(object client.Object) string {
	summary, cause := Summarize(object), CauseOf(object).Text
	job, isJob := object.(*rayv1.RayJob)
	switch {
	// A pool hands out only ready clusters, so this passes in a moment.
	case isJob && summary.Pool != "" && summary.State == stateStarting && summary.Health == Busy &&
		job.Status.RayClusterStatus.Cause == "":
		return ""
	case cause != "":
		return summary.State + ": " + cause
	case summary.State == StateNew:
		return ""
	case isJob && summary.State == statePending:
		return "Waiting for Ray to start the job"
	}
	return summary.State
}
