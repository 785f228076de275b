package service

import (
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
)

const (
	actionReconcile = "Reconcile"
	// maxCause keeps the cause to what a column of kubectl get can carry.
	maxCause = 512
)

// obstacle is what keeps a service from its spec. It has a reason if waiting will not help.
type obstacle struct{ reason, message string }

// report is the next status, short of how the pass's writes went.
type report struct {
	stored     *rayv1.RayServiceStatuses
	status     rayv1.RayServiceStatuses
	generation int64
	now        time.Time
	obstacle   obstacle
	events     []change.Event
	// silent leaves the stored status as it is, but for a refusal.
	silent bool
}

func newReport(service *rayv1.RayService, now time.Time) report {
	r := report{stored: &service.Status, status: *service.Status.DeepCopy(), generation: service.Generation, now: now}
	r.status.ProgressDeadline = nil
	return r
}

// Status returns the status to write, or nil if it is unchanged, and the events that it warrants.
// refusal describes the first of the outcome's writes that failed, if one did.
func (r *report) Status(refusal *change.Event) (*rayv1.RayServiceStatuses, []change.Event) {
	status, blocked, events, observed := r.status.DeepCopy(), r.obstacle, r.events, r.generation
	if r.silent {
		if refusal == nil {
			return nil, nil
		}
		status, observed = r.stored.DeepCopy(), r.stored.ObservedGeneration
	}
	if refusal != nil && blocked.reason != rayv1.ReasonServiceValidationFailed {
		blocked = obstacle{refusal.Reason, refusal.Note}
		if change.Clip(blocked.message, maxCause) != r.stored.Cause {
			events = append(events, *refusal)
		}
	}
	conditions := change.Conditions{List: &status.Conditions, Generation: r.generation, Now: r.now}
	if blocked.reason != "" {
		conditions.Set(rayv1.ConditionStalled, true, blocked.reason, blocked.message)
	} else {
		conditions.Set(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks, "")
	}
	status.Cause, status.ServiceStatus = change.Clip(blocked.message, maxCause), ""
	if conditions.Holds(rayv1.ConditionReady) {
		status.ServiceStatus = rayv1.ServiceRunning
	}
	status.ObservedGeneration, status.LastUpdateTime = observed, r.stored.LastUpdateTime
	if equality.Semantic.DeepEqual(status, r.stored) {
		return nil, nil
	}
	status.LastUpdateTime = new(metav1.NewTime(r.now).Rfc3339Copy())
	return status, events
}

func (r *report) emit(event change.Event) { r.events = append(r.events, event) }

// specEdited reports whether the spec has changed since the status was written.
func (r *report) specEdited() bool { return r.generation != r.stored.ObservedGeneration }

func (r *report) conditions() change.Conditions {
	return change.Conditions{List: &r.status.Conditions, Generation: r.generation, Now: r.now}
}

func (r *report) condition(conditionType string) *metav1.Condition {
	return meta.FindStatusCondition(r.status.Conditions, conditionType)
}

func (r *report) readyReason() string {
	if ready := r.condition(rayv1.ConditionReady); ready != nil {
		return ready.Reason
	}
	return ""
}
