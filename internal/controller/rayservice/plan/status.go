package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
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
	// edited says that a user has changed the spec since the status was written.
	edited bool
	// silent leaves the stored status as it is, but for a refusal.
	silent bool
}

func newReport(service *rayv1.RayService, now time.Time) report {
	r := report{stored: &service.Status, status: *service.Status.DeepCopy(), generation: service.Generation, now: now}
	r.status.ProgressDeadline, r.status.SpecDigest = nil, specDigest(service)
	r.edited = editedSince(service, r.status.SpecDigest)
	return r
}

// Report returns the status that follows from the plan, given those of its Writes that failed.
func (p Plan) Report(failures []change.Failure) change.Report[rayv1.RayServiceStatuses] {
	status, events := p.nextStatus(failures)
	return change.Report[rayv1.RayServiceStatuses]{Status: status, Events: events, WakeAt: p.WakeAt}
}

func (r *report) nextStatus(failures []change.Failure) (*rayv1.RayServiceStatuses, []change.Event) {
	status, blocked, events, observed := r.status.DeepCopy(), r.obstacle, r.events, r.generation
	failures = slices.DeleteFunc(slices.Clone(failures), func(f change.Failure) bool { return apierrors.IsConflict(f.Err) })
	if r.silent {
		if len(failures) == 0 {
			return nil, nil
		}
		status, observed, blocked = r.stored.DeepCopy(), r.stored.ObservedGeneration, r.storedObstacle()
	}
	// Only a refusal that lasts stalls the service, or hides another reason for a stall.
	lasting := slices.IndexFunc(failures, func(f change.Failure) bool { return change.Lasting(f.Err) })
	if len(failures) > 0 && (blocked.reason == "" || lasting >= 0 && blocked.reason != rayv1.ReasonServiceValidationFailed) {
		failure := failures[max(lasting, 0)]
		event := change.Failed(failure.Write, failure.Err)
		if blocked = (obstacle{message: event.Note}); lasting >= 0 {
			blocked.reason = event.Reason
		}
		if raystatus.Clip(blocked.message, maxCause) != r.stored.Cause {
			events = append(events, event)
		}
	}
	conditions := raystatus.Conditions{List: &status.Conditions, Generation: r.generation, Now: r.now}
	if blocked.reason != "" {
		conditions.Set(rayv1.ConditionStalled, true, blocked.reason, blocked.message)
	} else {
		conditions.Set(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks, "")
	}
	status.Cause, status.ServiceStatus = raystatus.Clip(blocked.message, maxCause), ""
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

func (r *report) conditions() raystatus.Conditions {
	return raystatus.Conditions{List: &r.status.Conditions, Generation: r.generation, Now: r.now}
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

func (r *report) storedObstacle() obstacle {
	stalled := meta.FindStatusCondition(r.stored.Conditions, rayv1.ConditionStalled)
	if stalled != nil && stalled.Status == metav1.ConditionTrue {
		return obstacle{stalled.Reason, stalled.Message}
	}
	return obstacle{message: r.stored.Cause}
}
