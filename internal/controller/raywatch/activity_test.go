package raywatch_test

import (
	"testing"
	"time"

	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
)

func TestActivityWakesAClusterForAChangeAndForItsDeadline(t *testing.T) {
	withLab(t, func(t *testing.T, l *lab) {
		if err := l.ClusterSource().Start(t.Context(), &l.wakes); err != nil {
			t.Fatal(err)
		}
		answer := func() rayquery.ActivityAnswer { return l.Activity(owner, cluster.UID, "head") }
		due := time.Now().Add(95 * time.Second)
		l.WatchActivity(owner, &rayquery.ActivityWant{Cluster: cluster, Head: "head", Period: 30 * time.Second, After: due})
		if wakes := l.pass(94 * time.Second); wakes != 1 || answer().History == "" {
			t.Errorf("woken %d times with %+v, want once for the first answer", wakes, answer())
		}
		l.wantRequests("GET /api/component_activities", 4)
		if wakes := l.pass(time.Second); wakes != 1 || !answer().AnsweredSince(due) {
			t.Errorf("woken %d times with %+v, want once at the deadline", wakes, answer())
		}

		l.ray.SetUsage(raytest.Usage{Drivers: 1})
		if wakes := l.pass(time.Minute); wakes != 1 || answer().Busy == "" {
			t.Errorf("woken %d times with %+v, want once for the driver", wakes, answer())
		}
		l.ray.SetFault(raytest.Drop)
		if l.pass(30 * time.Second); !answer().Failing() {
			t.Errorf("got %+v from a broken dashboard", answer())
		}
		l.WatchActivity(owner, nil)
		l.wantSilence()
	})
}
