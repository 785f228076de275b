package console

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
	"github.com/remora-ray/remora/test/fakeapi"
)

func jobIn(namespace, name string) *rayv1.RayJob {
	return &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// watchJobs returns a function that moves the fake clock on, and compares the jobs that the overview has then.
func watchJobs(t *testing.T, api *fakeapi.Server) (wantAfter func(time.Duration, string)) {
	api.Put(jobIn("team", "ours"), jobIn("other", "theirs"))
	client, err := ops.New(api.Config())
	if err != nil {
		t.Fatal(err)
	}
	jobs := watchFleet(t.Context(), client, Options{Namespace: "team"}).mirrors[view.Job]
	return func(delay time.Duration, want string) {
		t.Helper()
		time.Sleep(delay)
		synctest.Wait()
		now := jobs.snapshot()
		var names []string
		for _, job := range now.Objects {
			names = append(names, job.GetName())
		}
		slices.Sort(names)
		got := fmt.Sprint(names)
		if now.narrowed {
			got += " in one namespace"
		}
		if now.Err != nil {
			got += ": " + now.Err.Error()[strings.LastIndex(now.Err.Error(), ": ")+2:]
		}
		if got != want || !now.Loaded {
			t.Errorf("got %q and loaded=%v, want %q", got, now.Loaded, want)
		}
	}
}

func forbidding(forbidden func(fakeapi.Request) bool) func(fakeapi.Request) error {
	return func(request fakeapi.Request) error {
		if forbidden(request) {
			return fakeapi.Forbidden(request)
		}
		return nil
	}
}

func TestTheOverviewFallsBackToOneNamespaceAndFollowsTheUsersRights(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := fakeapi.Start(t)
		api.Reject(forbidding(func(r fakeapi.Request) bool { return r.Namespace != "team" }))
		wantAfter := watchJobs(t, api)
		wantAfter(0, "[ours] in one namespace")
		api.Put(jobIn("team", "new"))
		wantAfter(0, "[new ours] in one namespace")

		api.Reject(nil)
		wantAfter(62*time.Second, "[new ours theirs]")

		api.Reject(fakeapi.Forbidden)
		api.Disconnect(nil)
		wantAfter(5*time.Second, "[]: the user cannot list it")
	})
}

func TestTheOverviewPollsForAUserWhoMayListButNotWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := fakeapi.Start(t)
		api.Reject(forbidding(func(r fakeapi.Request) bool { return r.Verb == "watch" }))
		wantAfter := watchJobs(t, api)
		wantAfter(0, "[ours theirs]")
		wantAfter(5*time.Minute, "[ours theirs]")
		api.Delete(jobIn("other", "theirs"))
		wantAfter(8*time.Second, "[ours]")
	})
}

func TestTheOverviewKeepsItsRowsThroughAnOutageAndCatchesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := fakeapi.Start(t)
		wantAfter := watchJobs(t, api)
		wantAfter(time.Hour, "[ours theirs]")
		api.Disconnect(syscall.ECONNREFUSED)
		api.Delete(jobIn("other", "theirs"))
		wantAfter(2*time.Second, "[ours theirs]: connection refused")
		wantAfter(time.Hour, "[ours theirs]: connection refused")
		api.Disconnect(nil)
		wantAfter(8*time.Second, "[ours]")
	})
}
