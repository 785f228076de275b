package raywatch_test

import (
	"testing"
	"time"

	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
)

func TestActivityWakesAClusterForAChangeAndForItsDeadline(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		if err := f.ClusterSource().Start(t.Context(), &f.wakes); err != nil {
			t.Fatal(err)
		}
		answer := func() rayquery.ActivityAnswer { return f.Activity(owner, cluster.UID, "head") }
		due := time.Now().Add(95 * time.Second)
		f.WatchActivity(owner,
			&rayquery.ActivityWant{Cluster: cluster, Head: "head", Period: 30 * time.Second, After: due})
		if wakes := f.advance(94 * time.Second); wakes != 1 || answer().History == "" {
			t.Errorf("woken %d times with %+v, want once for the first answer", wakes, answer())
		}
		f.wantRequests("GET /api/component_activities", 4)
		if wakes := f.advance(time.Second); wakes != 1 || !answer().AnsweredSince(due) {
			t.Errorf("woken %d times with %+v, want once at the deadline", wakes, answer())
		}

		f.ray.SetUsage(raytest.Usage{Drivers: 1})
		if wakes := f.advance(time.Minute); wakes != 1 || answer().Busy == "" {
			t.Errorf("woken %d times with %+v, want once for the driver", wakes, answer())
		}
		f.ray.SetFault(raytest.Drop)
		if f.advance(30 * time.Second); !answer().Failing() {
			t.Errorf("got %+v from a broken dashboard", answer())
		}
		f.WatchActivity(owner, nil)
		f.wantSilence()
	})
}
