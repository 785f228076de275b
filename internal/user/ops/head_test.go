package ops_test

import (
	"net/http"
	"testing"
	"testing/synctest"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// runningOn returns the job "train" as it runs on a cluster.
func runningOn(cluster string) *rayv1.RayJob {
	job := newJob("train", running)
	job.Status.RayClusterName, job.Status.JobID, job.Status.JobStatus = cluster, "id", rayv1.JobStatusRunning
	return job
}

func TestAHeadFollowsAJobToItsNextClusterAndThatOnesToken(t *testing.T) {
	withFixture(t, func(f *fixture) {
		first, second := f.startCluster("first"), f.startCluster("second")
		f.api.Put(runningOn("first"))
		head, err := f.client.Connect(f.Context(), trainRef)
		f.must(err)
		defer head.Close()
		get := func() {
			request, err := http.NewRequestWithContext(f.Context(), http.MethodGet, "http://localhost/api/version", nil)
			f.must(err)
			request.Header.Set("Authorization", "Bearer the caller's own")
			response, err := head.Transport().RoundTrip(request)
			f.must(err)
			f.must(response.Body.Close())
			f.println(head.Cluster().Name + ": " + response.Status)
		}
		get()
		synctest.Wait()
		head.Close() // As the end of the first head would.
		f.api.Put(runningOn("second"))
		get()
		f.wantLines("first: 200 OK", "second: 200 OK")

		second.SetToken("another")
		get()
		f.wantLines("second: 403 Forbidden")
		// The second has had the old token, the new one, and a refused request that was not repeated.
		if a, b := first.Requests("GET"), second.Requests("GET"); a != 1 || b != 3 {
			f.Errorf("the heads have had %d and %d requests", a, b)
		}
	})
}

func TestConnectSaysWhyThereIsNoWayToAHead(t *testing.T) {
	for want, arrange := range map[string]func(*fixture){
		"rayjob/train has no cluster":                      func(f *fixture) { f.api.Put(newJob("train", "")) },
		"rayjob/train has no cluster: gone does not exist": func(f *fixture) { f.api.Put(runningOn("gone")) },
		"raycluster/dev has no head pod; its state is New": func(f *fixture) {
			f.api.Put(&rayv1.RayCluster{ObjectMeta: named("dev")})
		},
		"you may not create pods/portforward in the namespace team": func(f *fixture) {
			f.forbid("create pods/portforward")
		},
		"you may not create pods/portforward or get secrets named dev in the namespace team": func(f *fixture) {
			f.forbid("create pods/portforward", "get secrets")
		},
	} {
		withFixture(t, func(f *fixture) {
			f.startCluster("dev")
			f.api.Put(runningOn("dev"))
			arrange(f)
			if _, err := f.client.Connect(f.Context(), trainRef); err == nil || err.Error() != want {
				f.Errorf("got %v, want %q", err, want)
			}
		})
	}
}

func TestTheUsersOwnTokenIsSentOnlyIfTheSecretIsForbidden(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.startCluster("dev")
		f.api.Put(runningOn("dev"))
		f.client.OwnToken = "own"
		for range 2 {
			head, err := f.client.Connect(f.Context(), trainRef)
			f.must(err)
			f.println(head.Token())
			f.forbid("get secrets")
		}
		f.wantLines("token-of-dev", "own")
	})
}
