package plan

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayquery"
)

const (
	// Ray is asked ten times within afterSeconds, and at least this often.
	longestIdlePoll = 30 * time.Second
	// freshAnswer is the age up to which an answer may end a cluster.
	freshAnswer = 2 * time.Second
)

// headRun names the run of Ray that a cluster's head has now. It is empty while none is ready.
func headRun(pods *podSet) string {
	head := pods.head()
	if head == nil || !ready(head) {
		return ""
	}
	return fmt.Sprintf("%s/%d", head.UID, raypod.RayRestarts(head))
}

// planIdleness keeps the idle clock. Whatever is not known to be idle stops it.
func (p *planner) planIdleness(valid bool) {
	status, run := &p.cluster.Status, headRun(p.pods)
	stop := func(reason, message string) {
		status.Idle = nil
		p.conditions().Set(rayv1.ConditionIdle, false, reason, message)
	}
	switch answer := p.seen.activity; {
	case p.cluster.Spec.IdleShutdown == nil:
		status.Idle = nil
		p.conditions().Remove(rayv1.ConditionIdle)
	case wantsSuspension(p.cluster) && p.suspendedAsIdle():
	case p.suspending():
		stop(rayv1.ReasonActivityUnknown, "the cluster is suspended")
	case !valid:
		stop(rayv1.ReasonActivityUnknown, "the spec is invalid")
	case run == "":
		stop(rayv1.ReasonActivityUnknown, "the head is not ready")
	default:
		p.watchActivity(run)
		switch {
		case answer.Failing():
			stop(rayv1.ReasonActivityUnknown, "cannot ask Ray: "+answer.Error)
		case answer.AnsweredAt.IsZero(): // What the last leader left stands until Ray has answered.
		case answer.Busy != "":
			stop(rayv1.ReasonInUse, answer.Busy)
		default:
			p.countDown(run + "/" + answer.History)
		}
	}
}

func (p *planner) suspendedAsIdle() bool {
	condition := meta.FindStatusCondition(p.stored.Conditions, rayv1.ConditionIdle)
	return condition != nil && condition.Reason == rayv1.ReasonIdleShutdown
}

func (p *planner) idleTime() time.Duration {
	return time.Duration(p.cluster.Spec.IdleShutdown.AfterSeconds) * time.Second
}

func (p *planner) idleAction() rayv1.IdleAction {
	return cmp.Or(p.cluster.Spec.IdleShutdown.Action, rayv1.IdleSuspend)
}

// idleDeletion names the version that was judged, as idleShutdown may have been removed since.
func (p *planner) idleDeletion() change.Write {
	return change.DeleteUnchanged(p.cluster).Because("it has been idle for idleShutdown.afterSeconds")
}

func (p *planner) watchActivity(run string) {
	p.watch = &rayquery.ActivityWant{
		Cluster: rayquery.ClusterOf(p.cluster), Head: run, Period: min(p.idleTime()/10, longestIdlePoll).Truncate(time.Second),
	}
	if p.cluster.Labels[rayv1.LabelKueueQueue] != "" && p.idleAction() == rayv1.IdleSuspend {
		p.warn("spec.idleShutdown.action: Kueue decides whether this cluster is suspended, and will resume it; use Delete")
	}
}

// countDown goes on with the stored clock unless Ray's history has changed: work may have come and
// gone between two polls, or while no operator ran.
func (p *planner) countDown(history string) {
	status := &p.cluster.Status
	if status.Idle == nil || status.Idle.History != history {
		// The status holds whole seconds, and rounding down would cut the time short.
		status.Idle = &rayv1.IdleStatus{Since: metav1.NewTime(p.now.Add(time.Second - 1)).Rfc3339Copy(), History: history}
	}
	due := status.Idle.Since.Add(p.idleTime())
	status.Idle.ShutdownTime = metav1.NewTime(due)
	done := map[rayv1.IdleAction]string{rayv1.IdleSuspend: "suspended", rayv1.IdleDelete: "deleted"}[p.idleAction()]

	answer := p.seen.activity
	if !answer.AnsweredSince(due) || p.now.Sub(answer.ReceivedAt) > freshAnswer {
		// The watcher asks Ray once more at that time, and then wakes the cluster.
		if p.watch.After = due; answer.AnsweredSince(due) {
			p.watch.After = p.now
		}
		p.conditions().Set(rayv1.ConditionIdle, true, rayv1.ReasonNoActivity,
			fmt.Sprintf("unless work arrives, the cluster is %s at %s", done, due.UTC().Format(time.RFC3339)))
		return
	}
	message := fmt.Sprintf("the cluster was %s, as it had been idle since %s", done, status.Idle.Since.UTC().Format(time.RFC3339))
	p.conditions().Set(rayv1.ConditionIdle, true, rayv1.ReasonIdleShutdown, message)
	p.shutDown, p.farewell = p.idleAction(), []change.Event{change.Normal(string(p.idleAction()), rayv1.ReasonIdleShutdown, "%s", message)}
	status.Idle = nil
}
