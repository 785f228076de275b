package plan

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
)

// quietStart is how long a cluster may come up before its progress is worth a write each.
const quietStart = 10 * time.Second

// maxCause keeps a row of kubectl get readable. The conditions have the whole text.
const maxCause = 256

// A hindrance is what a job is waiting for.
type hindrance struct {
	reason, message string
	// stuck means that waiting will not help.
	stuck bool
}

func waitingFor(reason, format string, args ...any) hindrance {
	return hindrance{reason: reason, message: fmt.Sprintf(format, args...)}
}

func stuck(reason, format string, args ...any) hindrance {
	return hindrance{reason: reason, message: fmt.Sprintf(format, args...), stuck: true}
}

// hinder notes a hindrance, unless there is one already that matters as much.
func (p *planner) hinder(h hindrance) {
	if p.hindrance.reason == "" || h.stuck && !p.hindrance.stuck {
		p.hindrance = h
	}
}

// storedHindrance repeats the last pass's, for a pass that only waits for Ray.
func (p *planner) storedHindrance() hindrance {
	ready := meta.FindStatusCondition(p.status.Conditions, rayv1.ConditionReady)
	if ready == nil || p.status.Cause == "" {
		return hindrance{}
	}
	return hindrance{ready.Reason, ready.Message, p.conditions().Holds(rayv1.ConditionStalled)}
}

// check returns what is wrong with the RayJob, or nil.
func (p *planner) check() *hindrance {
	if problems := validate.Job(p.job, p.settings.Limits); len(problems) > 0 {
		reason := rayv1.ReasonInvalidJobSpec
		if strings.HasPrefix(problems[0].Field, "metadata") {
			reason = rayv1.ReasonInvalidJobMetadata
		}
		return new(stuck(reason, "%s", raystatus.Clip(validate.Message(problems), raystatus.MaxMessage)))
	}
	if p.status.JobDeploymentStatus == rayv1.JobDeploymentStatusWaiting && p.mode() != rayv1.InteractiveMode {
		return new(stuck(rayv1.ReasonInvalidJobStatus, "only a job in InteractiveMode can be Waiting"))
	}
	return nil
}

func (p *planner) conditions() raystatus.Conditions {
	return raystatus.Conditions{List: &p.status.Conditions, Generation: p.job.Generation, Now: p.now}
}

// report derives the cause and the conditions from the state that the pass has reached.
func (p *planner) report() {
	status, stored := p.status, &p.job.Status
	state := status.JobDeploymentStatus
	status.ObservedGeneration = p.job.Generation
	status.Succeeded, status.Failed = cmp.Or(status.Succeeded, new(int32)), cmp.Or(status.Failed, new(int32))

	h := p.mainHindrance()
	status.Cause = raystatus.Clip(headline(h.message), maxCause)
	if p.invalid != nil && h == *p.invalid && status.Cause != stored.Cause {
		p.announce(change.Warning("Validate", h.reason, "%s", h.message))
	}

	conditions, reason := p.conditions(), cmp.Or(h.reason, string(state))
	conditions.Set(rayv1.ConditionReady, state == rayv1.JobDeploymentStatusComplete, reason, h.message)
	if h.stuck {
		conditions.Set(rayv1.ConditionStalled, true, reason, h.message)
	} else {
		conditions.Set(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks, "")
	}
	if suspended := state == rayv1.JobDeploymentStatusSuspended; suspended || meta.FindStatusCondition(status.Conditions, rayv1.ConditionJobSuspended) != nil {
		conditions.Set(rayv1.ConditionJobSuspended, suspended, string(state), "")
	}
	switch state {
	case rayv1.JobDeploymentStatusFailed:
		conditions.Set(rayv1.ConditionFailed, true, status.Reason, status.Message)
	case rayv1.JobDeploymentStatusComplete:
		conditions.Set(rayv1.ConditionComplete, true, string(status.Result()), status.Message)
	}

	aboutToRun := p.plan.Query != nil
	if p.routineProgress(h) && (aboutToRun || !p.reached(status.StartTime.Add(quietStart))) {
		*status = *stored.DeepCopy()
	}
}

func (p *planner) mainHindrance() hindrance {
	status := p.status
	switch state := status.JobDeploymentStatus; {
	case state == rayv1.JobDeploymentStatusFailed:
		return stuck(status.Reason, "%s: %s", status.Reason, status.Message)
	case state == rayv1.JobDeploymentStatusComplete:
		if problems := validate.JobCleanUp(&p.job.Spec, p.settings.Limits); len(problems) > 0 {
			return waitingFor(rayv1.ReasonInvalidJobSpec, "nothing is cleaned up: %s", validate.Message(problems))
		}
		return hindrance{}
	case p.invalid != nil:
		return *p.invalid
	case p.failure != nil:
		_, optional := p.failure.Write.Object.(*corev1.Service)
		lasting := change.Lasting(p.failure.Err)
		return hindrance{change.Failed(p.failure.Write, p.failure.Err).Reason, p.failure.Err.Error(), lasting && !optional}
	case state == rayv1.JobDeploymentStatusInitializing && p.hindrance.reason == "":
		return clusterStarting
	case state != p.job.Status.JobDeploymentStatus && state != rayv1.JobDeploymentStatusWaiting:
		return hindrance{} // It belonged to the state that was left.
	default:
		return p.hindrance
	}
}

// routineProgress reports whether all that is new is that a cluster is coming up.
func (p *planner) routineProgress(h hindrance) bool {
	status, stored := p.status, &p.job.Status
	return status.JobDeploymentStatus == rayv1.JobDeploymentStatusInitializing && status.StartTime != nil &&
		stored.JobDeploymentStatus == status.JobDeploymentStatus && stored.ObservedGeneration == status.ObservedGeneration &&
		stored.RayClusterName == status.RayClusterName && stored.JobID == status.JobID &&
		h.reason == clusterStarting.reason && len(stored.Conditions) == len(status.Conditions) &&
		!meta.IsStatusConditionTrue(stored.Conditions, rayv1.ConditionStalled)
}
