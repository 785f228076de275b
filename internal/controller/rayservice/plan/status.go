package plan

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
)

const (
	actionReconcile = "Reconcile"
	// maxCause keeps the cause to what a column of kubectl get can carry.
	maxCause = 512
	// maxMessages bounds all of Ray's messages about one cluster, so that the status can always be stored.
	maxMessages = 64 << 10
)

// Report returns the status that follows from the plan, given those of its Writes that failed.
func (p Plan) Report(failures []change.Failure) change.Report[rayv1.RayServiceStatuses] {
	report := change.Report[rayv1.RayServiceStatuses]{WakeAt: p.WakeAt}
	stored, failure := &p.in.service.Status, failureToReport(failures)
	status, blocker, events := p.status.DeepCopy(), p.step.blocker, p.step.events
	if p.step.keepStatus {
		if failure == nil {
			return report
		}
		status, blocker = stored.DeepCopy(), p.in.storedBlocker()
	}
	if failure != nil && p.in.failureOutranks(raystatus.FromFailure(*failure), blocker) {
		blocker = raystatus.FromFailure(*failure)
		if causeOf(blocker) != stored.Cause {
			events = append(slices.Clip(events), change.Failed(failure.Write, failure.Err))
		}
	}
	conditions := p.in.conditions(status)
	conditions.SetStalled(blocker)
	status.Cause, status.ServiceStatus, status.LastUpdateTime = causeOf(blocker), "", stored.LastUpdateTime
	if conditions.Holds(rayv1.ConditionReady) {
		status.ServiceStatus = rayv1.ServiceRunning
	}
	if !equality.Semantic.DeepEqual(status, stored) {
		status.LastUpdateTime, report.Status, report.Events = raystatus.Time(p.in.now), status, events
	}
	return report
}

// failureToReport prefers a failure that will last. A conflict is none, as the next reconcile resolves it.
func failureToReport(failures []change.Failure) *change.Failure {
	failures = slices.DeleteFunc(slices.Clone(failures), func(f change.Failure) bool {
		return apierrors.IsConflict(f.Err)
	})
	if len(failures) == 0 {
		return nil
	}
	return &failures[max(0, slices.IndexFunc(failures, func(f change.Failure) bool { return change.Lasting(f.Err) }))]
}

// failureOutranks reports whether a failed write is shown in place of another blocker. Only one that lasts hides
// the reason for a stall, and none hides an invalid spec.
func (in *inputs) failureOutranks(failedWrite, other *raystatus.Blocker) bool {
	return !other.IsStalled(in.now) || failedWrite.Stalled && other.Reason != rayv1.ReasonServiceValidationFailed
}

func causeOf(blocker *raystatus.Blocker) string { return raystatus.Clip(messageOf(blocker), maxCause) }

// applyTransition writes a transition into the next status, with the conditions that follow from it. The
// step has the service's main blocker. collision is the blocker of a child whose name is taken, if any.
func (in *inputs) applyTransition(status *rayv1.RayServiceStatuses, t transition, collision *raystatus.Blocker) step {
	status.ActiveServiceStatus, status.PendingServiceStatus = t.next.active.nextStatus(), t.next.pending.nextStatus()
	status.ProgressDeadline = t.progressDeadline
	status.RetiringClusters = append(status.RetiringClusters, t.retiring...)
	setRollbackConditions(in.conditions(status), t)
	in.setReady(status, t.next)
	in.setUpgradeInProgress(status, t.next)
	blocker := in.mainBlocker(status, t.next, collision)
	return step{
		blocker: blocker,
		events:  slices.Concat(t.events, in.validationEvents(blocker)),
		wakeAt:  change.NextAfter(in.now, t.wakeAt, in.quotaDeadline()),
	}
}

func (in *inputs) validationEvents(blocker *raystatus.Blocker) (events []change.Event) {
	switch {
	case in.specErrors == nil && in.edited:
		for _, warning := range validate.ServiceWarnings(in.service) {
			events = append(events, change.Warning("Validate", "DoubtfulRayServiceSpec", "%s", warning))
		}
	case in.specErrors != nil && causeOf(blocker) != in.service.Status.Cause:
		reason := "InvalidRayServiceSpec"
		if strings.HasPrefix(in.specErrors[0].Field, "metadata") {
			reason = "InvalidRayServiceMetadata"
		}
		return []change.Event{change.Warning("Validate", reason, "%s", blocker.Message)}
	}
	return events
}

// nextStatus keeps the applications as last seen while a live head is slow to answer.
func (m member) nextStatus() rayv1.RayServiceStatus {
	status := m.status
	status.RayClusterStatus = rayv1.RayClusterStatus{}
	if m.cluster != nil {
		status.RayClusterStatus = *m.cluster.Status.DeepCopy()
	}
	if m.dashboardAnswers() {
		status.Applications = m.applicationStatuses()
	} else if !m.headReady() {
		status.Applications = nil
	}
	return status
}

func (m member) applicationStatuses() map[string]rayv1.AppStatus {
	mask, room := m.config.redactor(), maxMessages
	show := func(message string) string {
		// A message about an earlier config could hold a secret that is no longer known.
		if !m.inSync || room <= 0 {
			return ""
		}
		message = mask(message)
		room -= len(message)
		return message
	}
	applications := map[string]rayv1.AppStatus{}
	for _, name := range slices.Sorted(maps.Keys(m.cluster.Serve.Applications)) {
		app, deployments := m.cluster.Serve.Applications[name], map[string]rayv1.ServeDeploymentStatus{}
		for _, name := range slices.Sorted(maps.Keys(app.Deployments)) {
			deployments[name] = rayv1.ServeDeploymentStatus{
				Status:  app.Deployments[name].Status,
				Message: show(app.Deployments[name].Message),
			}
		}
		applications[name] = rayv1.AppStatus{Status: app.Status, Message: show(app.Message), Deployments: deployments}
	}
	return applications
}
