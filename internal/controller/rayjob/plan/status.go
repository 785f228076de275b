package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
)

const (
	// progressDelay is how long a cluster may come up before each sign of its progress is worth a write.
	progressDelay = 10 * time.Second
	// maxCause keeps a row of kubectl get readable. The conditions have the whole text.
	maxCause = 256
)

// Report returns the status that follows from the plan, given those of its Writes that failed.
func (p Plan) Report(failures []change.Failure) change.Report[rayv1.RayJobStatus] {
	in, report := p.in, change.Report[rayv1.RayJobStatus]{WakeAt: p.WakeAt}
	if p.step.draft == nil {
		return report
	}
	blocker := in.reportedBlocker(p.step, failures)
	status := in.nextStatus(p.step.draft, blocker)

	switch stored, progress := in.stored, in.onlyProgress(status, blocker); {
	case progress && p.JobWant != nil: // The job is about to run, and that write follows.
	case progress && !in.expired(status.StartTime.Add(progressDelay)):
		report.WakeAt = in.next(p.WakeAt, status.StartTime.Add(progressDelay))
	case !equality.Semantic.DeepEqual(status, stored):
		report.Status, report.Events = status, p.step.events
		if blocker != nil && blocker == in.specBlocker && status.Cause != stored.Cause {
			event := change.Warning("Validate", blocker.Reason, "%s", blocker.Message)
			report.Events = append(slices.Clip(report.Events), event)
		}
	}
	return report
}

// reportedBlocker returns what the status is to give as the cause, or nil.
func (in *inputs) reportedBlocker(s step, failures []change.Failure) *raystatus.Blocker {
	switch state := s.draft.JobDeploymentStatus; {
	case state == rayv1.JobDeploymentStatusFailed:
		return raystatus.Stalled(cmp.Or(s.draft.Reason, string(state)), "%s: %s", s.draft.Reason, s.draft.Message)
	case state == rayv1.JobDeploymentStatusComplete:
		if problems := validate.JobCleanup(&in.job.Spec, in.settings.Limits); len(problems) > 0 {
			return raystatus.Waiting(rayv1.ReasonInvalidJobSpec,
				"nothing is cleaned up: %s", validate.Message(problems))
		}
		return nil
	case in.specBlocker != nil:
		return in.specBlocker
	case len(failures) > 0:
		blocker := raystatus.FromFailure(failures[0])
		blocker.Stalled = blocker.Stalled && !writesService(failures[0].Write) // The job runs without its Service.
		return blocker
	case state == rayv1.JobDeploymentStatusInitializing && s.blocker == nil:
		return clusterStarting
	case state == rayv1.JobDeploymentStatusNew,
		s.draft.RayClusterName == "" && state == rayv1.JobDeploymentStatusInitializing:
		return s.blocker // It waits in a sweep or a pool.
	case state != in.stored.JobDeploymentStatus && state != rayv1.JobDeploymentStatusWaiting:
		return nil // It belonged to the state that was left.
	default:
		return s.blocker
	}
}

func writesService(write change.Write) bool { return change.Kind(write.Object) == "Service" }

// nextStatus adds the cause and the conditions to the status that the steps have planned.
func (in *inputs) nextStatus(planned *rayv1.RayJobStatus, blocker *raystatus.Blocker) *rayv1.RayJobStatus {
	status, state := planned.DeepCopy(), planned.JobDeploymentStatus
	blocker = cmp.Or(blocker, &raystatus.Blocker{Reason: string(state)})
	status.ObservedGeneration = in.job.Generation
	status.Cause = raystatus.Clip(raystatus.Headline(blocker.Message), maxCause)
	status.Succeeded, status.Failed = cmp.Or(status.Succeeded, new(int32)), cmp.Or(status.Failed, new(int32))

	conditions := in.conditions(status)
	conditions.Set(rayv1.ConditionReady, state == rayv1.JobDeploymentStatusComplete, blocker.Reason, blocker.Message)
	conditions.SetStalled(blocker)
	suspended := state == rayv1.JobDeploymentStatusSuspended
	if suspended || meta.FindStatusCondition(status.Conditions, rayv1.ConditionJobSuspended) != nil {
		conditions.Set(rayv1.ConditionJobSuspended, suspended, string(state), "")
	}
	if state == rayv1.JobDeploymentStatusFailed {
		conditions.Set(rayv1.ConditionFailed, true, status.Reason, status.Message)
	}
	if state == rayv1.JobDeploymentStatusComplete {
		conditions.Set(rayv1.ConditionComplete, true, string(status.Result()), status.Message)
	}
	return status
}

// onlyProgress reports whether all that is new in a status is that the cluster is coming up.
func (in *inputs) onlyProgress(status *rayv1.RayJobStatus, blocker *raystatus.Blocker) bool {
	stored, state := in.stored, status.JobDeploymentStatus
	sameAttempt := state == rayv1.JobDeploymentStatusInitializing && stored.JobDeploymentStatus == state &&
		stored.RayClusterName == status.RayClusterName && stored.JobID == status.JobID && status.StartTime != nil
	return sameAttempt && blocker != nil && blocker.Reason == reasonClusterStarting &&
		stored.ObservedGeneration == status.ObservedGeneration && len(stored.Conditions) == len(status.Conditions) &&
		!meta.IsStatusConditionTrue(stored.Conditions, rayv1.ConditionStalled)
}

// storedBlocker repeats the last reconcile's, for a step that has learnt nothing new.
func (in *inputs) storedBlocker() *raystatus.Blocker {
	ready := meta.FindStatusCondition(in.stored.Conditions, rayv1.ConditionReady)
	if ready == nil || in.stored.Cause == "" {
		return nil
	}
	return &raystatus.Blocker{
		Reason:  ready.Reason,
		Message: ready.Message,
		Stalled: in.conditions(in.stored).Holds(rayv1.ConditionStalled),
	}
}

// validate returns what is wrong with the RayJob, or nil.
func (in *inputs) validate() *raystatus.Blocker {
	if problems := validate.Job(in.job, in.settings.Limits); len(problems) > 0 {
		reason := rayv1.ReasonInvalidJobSpec
		if strings.HasPrefix(problems[0].Field, "metadata") {
			reason = rayv1.ReasonInvalidJobMetadata
		}
		return raystatus.Stalled(reason, "%s", raystatus.Clip(validate.Message(problems), raystatus.MaxMessage))
	}
	waiting := in.draft.JobDeploymentStatus == rayv1.JobDeploymentStatusWaiting
	if waiting && !in.mode.userSubmits {
		return raystatus.Stalled(rayv1.ReasonInvalidJobStatus, "only a job in InteractiveMode can be Waiting")
	}
	return nil
}

func (in *inputs) conditions(status *rayv1.RayJobStatus) raystatus.Conditions {
	return raystatus.Conditions{List: &status.Conditions, Generation: in.job.Generation, Now: in.now}
}
