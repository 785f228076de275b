package raycluster

import (
	"strings"
	"testing"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/shared/ray"
)

var unused = ray.Activity{History: "1"}

// pollAfter lets time pass, and then has Ray answer.
func (w *world) pollAfter(after time.Duration, activity ray.Activity) {
	w.now = w.now.Add(after)
	w.activity = rayquery.ActivityAnswer{
		Contact: rayquery.Contact{AnsweredAt: w.now, TriedAt: w.now}, Activity: activity, ReceivedAt: w.now,
	}
	w.rest()
}

func idleWorld(t *testing.T, action string) *world {
	t.Helper()
	w := runningWorld(t, "idleShutdown: {afterSeconds: 600, "+action+"}\n"+twoWorkers)
	w.pollAfter(0, unused)
	w.requireDueIn(10 * time.Minute)
	return w
}

func (w *world) requireDueIn(left time.Duration) {
	w.t.Helper()
	w.requireCondition(rayv1.ConditionIdle, true, rayv1.ReasonNoActivity)
	if due := w.now.Add(left); !w.cluster.Status.Idle.ShutdownTime.Time.Equal(due) || !w.activityPoll.After.Equal(due) {
		w.t.Fatalf("want the shutdown and a last poll at %v, got %+v and %v", due, w.cluster.Status.Idle,
			w.activityPoll.After)
	}
}

func TestAnIdleClusterIsSuspendedOnTimeAndGetsItsFullTimeAgain(t *testing.T) {
	w := idleWorld(t, "")
	w.pollAfter(599*time.Second, unused)
	w.requireDueIn(time.Second)
	w.pollAfter(time.Second, unused)
	w.converge()
	w.requireCondition(rayv1.ConditionClusterSuspended, true, rayv1.ConditionClusterSuspended)
	w.requireCondition(rayv1.ConditionIdle, true, rayv1.ReasonIdleShutdown)
	if w.activityPoll != nil || w.cluster.Status.Idle != nil || !strings.Contains(w.cluster.Status.Cause, "idle") {
		t.Errorf("the watch is %+v, and the status %+v", w.activityPoll, w.cluster.Status)
	}

	w.activity = rayquery.ActivityAnswer{}
	w.edit(func(spec *rayv1.RayClusterSpec) { spec.Suspend = nil })
	w.converge()
	w.pollAfter(time.Second, unused)
	w.requireDueIn(10 * time.Minute)
}

func TestTheIdleClockOutlivesTheOperatorButOnlyAFreshAnswerEndsACluster(t *testing.T) {
	w := idleWorld(t, "action: Delete")
	w.now, w.activity = w.now.Add(time.Hour), rayquery.ActivityAnswer{}
	if w.rest(); w.cluster.DeletionTimestamp != nil || w.cluster.Status.Idle == nil {
		t.Fatalf("before Ray's answer: %+v", w.cluster.Status)
	}
	w.activity = rayquery.ActivityAnswer{
		Contact: rayquery.Contact{AnsweredAt: w.now.Add(-time.Minute)}, Activity: unused,
		ReceivedAt: w.now.Add(-time.Minute),
	}
	if w.rest(); w.cluster.DeletionTimestamp != nil || !w.activityPoll.After.Equal(w.now) {
		t.Fatalf("on an old answer: %+v, polling at %v", w.cluster.Status, w.activityPoll.After)
	}
	if w.pollAfter(0, unused); w.cluster.DeletionTimestamp == nil {
		t.Errorf("still there: %+v", w.cluster.Status)
	}
}

func TestWorkOrAFailedPollRestartsTheIdleClock(t *testing.T) {
	for name, interrupt := range map[string]func(*world){
		"a job": func(w *world) {
			w.pollAfter(0, ray.Activity{Busy: "job j is RUNNING"})
			w.requireCondition(rayv1.ConditionIdle, false, rayv1.ReasonInUse)
		},
		"a job between two polls": func(w *world) { w.pollAfter(0, ray.Activity{History: "2"}) },
		"no answer": func(w *world) {
			w.activity.FailingSince, w.activity.Error = w.now, "connection refused"
			w.rest()
			w.requireCondition(rayv1.ConditionIdle, false, rayv1.ReasonActivityUnknown)
		},
		"a new head": func(w *world) {
			w.activity = rayquery.ActivityAnswer{}
			w.evict(w.head())
			w.converge()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := idleWorld(t, "")
			w.now = w.now.Add(time.Hour)
			interrupt(w)
			w.pollAfter(0, unused)
			w.requireDueIn(10 * time.Minute)
		})
	}
}

func TestWithoutIdleShutdownRayIsNotPolled(t *testing.T) {
	w := idleWorld(t, "")
	w.edit(func(spec *rayv1.RayClusterSpec) { spec.IdleShutdown = nil })
	w.pollAfter(time.Hour, unused)
	if w.activityPoll != nil || w.cluster.Status.Idle != nil || wantsSuspension(w.cluster) {
		t.Errorf("the watch is %+v, and the status %+v", w.activityPoll, w.cluster.Status)
	}
}

func TestAnIdleClusterIsNotDeletedByASpecThatHasChangedSince(t *testing.T) {
	w := idleWorld(t, "action: Delete")
	read := w.cluster
	w.edit(func(spec *rayv1.RayClusterSpec) { spec.IdleShutdown = nil })
	w.now = w.now.Add(10 * time.Minute)
	w.activity.AnsweredAt, w.activity.TriedAt, w.activity.ReceivedAt = w.now, w.now, w.now
	if tried := w.reconcileOn(read, w.pods, false); !tried || w.cluster.DeletionTimestamp != nil {
		t.Errorf("tried: %t; deleted at %v", tried, w.cluster.DeletionTimestamp)
	}
}
