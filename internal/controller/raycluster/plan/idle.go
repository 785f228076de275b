package plan

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const (
	// Ray is polled ten times within afterSeconds, and at least once in maxIdlePollInterval.
	maxIdlePollInterval = 30 * time.Second
	// maxAnswerAge is the age up to which an answer may end a cluster.
	maxAnswerAge = 2 * time.Second
)

// activityRun names the head's run of Ray. It is empty while none is ready.
func activityRun(head *corev1.Pod) string {
	if head == nil || !ready(head) {
		return ""
	}
	return fmt.Sprintf("%s/%d", head.UID, raypod.RayRestarts(head))
}

// idlePlan is what is decided about spec.idleShutdown.
type idlePlan struct {
	poll     *rayquery.ActivityWant
	warnings []string
	// shutdown is nil unless the cluster's time is up. It announces the suspension or the deletion.
	shutdown *change.Event
}

// updateIdleStatus keeps the idle clock in status. Whatever is not known to be idle stops it.
func (in *inputs) updateIdleStatus(status *rayv1.RayClusterStatus) idlePlan {
	switch {
	case in.cluster.Spec.IdleShutdown == nil:
		status.Idle = nil
		in.conditions(status).Remove(rayv1.ConditionIdle)
	case wantsSuspension(in.cluster) && in.suspendedAsIdle(): // The condition goes on saying why.
	case in.suspending():
		in.stopIdleClock(status, rayv1.ReasonActivityUnknown, whySuspended)
	case !in.mayReconcile:
		in.stopIdleClock(status, rayv1.ReasonActivityUnknown, "the spec is invalid")
	case activityRun(in.pods.head) == "":
		in.stopIdleClock(status, rayv1.ReasonActivityUnknown, "the head is not ready")
	default:
		return in.applyActivity(status)
	}
	return idlePlan{}
}

// applyActivity runs or stops the idle clock by Ray's last answer, and asks for the next one.
func (in *inputs) applyActivity(status *rayv1.RayClusterStatus) (p idlePlan) {
	p.poll = &rayquery.ActivityWant{
		Cluster: rayquery.ClusterOf(in.cluster),
		Head:    activityRun(in.pods.head),
		Period:  min(in.idleTimeout()/10, maxIdlePollInterval).Truncate(time.Second),
	}
	if in.cluster.Labels[rayv1.LabelKueueQueue] != "" && in.idleAction() == rayv1.IdleSuspend {
		p.warnings = []string{
			"spec.idleShutdown.action: Kueue decides whether this cluster is suspended, and will resume it; use Delete",
		}
	}
	switch answer := in.snapshot.Activity; {
	case answer.Failing():
		in.stopIdleClock(status, rayv1.ReasonActivityUnknown, "cannot ask Ray: "+answer.Error)
	case answer.AnsweredAt.IsZero(): // What the last leader left stands until Ray has answered.
	case answer.Busy != "":
		in.stopIdleClock(status, rayv1.ReasonInUse, answer.Busy)
	default:
		p.poll.After, p.shutdown = in.runIdleClock(status, p.poll.Head+"/"+answer.History)
	}
	return p
}

func (in *inputs) stopIdleClock(status *rayv1.RayClusterStatus, reason, message string) {
	status.Idle = nil
	in.conditions(status).Set(rayv1.ConditionIdle, false, reason, message)
}

// runIdleClock goes on with the stored clock unless Ray's history has changed: work may have come and
// gone between two polls, or while no operator ran. It returns when to poll Ray a last time, or else
// the event for the shutdown.
func (in *inputs) runIdleClock(status *rayv1.RayClusterStatus, history string) (time.Time, *change.Event) {
	if status.Idle == nil || status.Idle.History != history {
		// The status holds whole seconds, and rounding down would cut the time short.
		status.Idle = &rayv1.IdleStatus{Since: *raystatus.Time(in.now.Add(time.Second - 1)), History: history}
	}
	since, answer := status.Idle.Since.UTC(), in.snapshot.Activity
	due := status.Idle.Since.Add(in.idleTimeout())
	status.Idle.ShutdownTime = metav1.NewTime(due)
	done := map[rayv1.IdleAction]string{rayv1.IdleSuspend: "suspended", rayv1.IdleDelete: "deleted"}[in.idleAction()]

	if answer.AnsweredSince(due) && in.now.Sub(answer.ReceivedAt) <= maxAnswerAge {
		message := fmt.Sprintf("the cluster was %s, as it had been idle since %s", done, since.Format(time.RFC3339))
		status.Idle = nil
		in.conditions(status).Set(rayv1.ConditionIdle, true, rayv1.ReasonIdleShutdown, message)
		return time.Time{}, new(change.Normal(string(in.idleAction()), rayv1.ReasonIdleShutdown, "%s", message))
	}
	message := fmt.Sprintf("unless work arrives, the cluster is %s at %s", done, due.UTC().Format(time.RFC3339))
	in.conditions(status).Set(rayv1.ConditionIdle, true, rayv1.ReasonNoActivity, message)
	if answer.AnsweredSince(due) { // That answer has grown too old.
		return in.now, nil
	}
	return due, nil
}

// planIdleShutdown drops the writes of the steps. A suspended cluster still has a status to report.
func (in *inputs) planIdleShutdown(event change.Event, s step, status *rayv1.RayClusterStatus) Plan {
	p := Plan{IdleAction: in.idleAction(), FinalEvents: []change.Event{event}, WakeAt: s.wakeAt}
	if p.IdleAction == rayv1.IdleDelete {
		// The deletion names the version that was read, as idleShutdown may have been removed since.
		p.IdleDeletion = change.DeleteUnchanged(in.cluster).Because("it has been idle for idleShutdown.afterSeconds")
	} else {
		p.in, p.step, p.status = in, s, status
	}
	return p
}

func (in *inputs) suspendedAsIdle() bool {
	condition := in.storedCondition(rayv1.ConditionIdle)
	return condition != nil && condition.Reason == rayv1.ReasonIdleShutdown
}

func (in *inputs) idleTimeout() time.Duration {
	return time.Duration(in.cluster.Spec.IdleShutdown.AfterSeconds) * time.Second
}

func (in *inputs) idleAction() rayv1.IdleAction {
	return cmp.Or(in.cluster.Spec.IdleShutdown.Action, rayv1.IdleSuspend)
}
