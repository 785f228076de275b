package ops_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/fakeapi"
)

const (
	running  = rayv1.JobDeploymentStatusRunning
	complete = rayv1.JobDeploymentStatusComplete
)

// watchJobs writes a line for each call from Watch.
func (f *fixture) watchJobs() <-chan error {
	changed := func(object client.Object, deleted bool) {
		state := object.(*rayv1.RayJob).Status.JobDeploymentStatus
		if deleted {
			state = "deleted"
		}
		f.println(fmt.Sprint(object.GetUID(), " ", state))
	}
	return f.start(func(ctx context.Context) error {
		return f.client.Watch(ctx, &rayv1.RayJobList{}, changed, sync.OnceFunc(func() { f.println("synced") }))
	})
}

func TestListReadsEveryPageOfWhatIsSelected(t *testing.T) {
	withFixture(t, func(f *fixture) {
		for i := range 502 {
			job := newJob(fmt.Sprintf("job-%03d", i), running)
			if i == 501 {
				job.Namespace = "then-another"
			}
			f.api.Put(job)
		}
		pages := 0
		f.api.Reject(func(fakeapi.Request) error { pages++; return nil })
		jobs, err := f.client.List(f.Context(), &rayv1.RayJobList{}, client.InNamespace(namespace))
		f.must(err)
		if len(jobs) != 501 || jobs[500].GetName() != "job-500" || pages != 2 {
			f.Errorf("got %d jobs in %d pages", len(jobs), pages)
		}
	})
}

func TestWatchReportsTheListAndThenEachChange(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.api.Put(newJob("a", running), newJob("b", running))
		f.watchJobs()
		f.wantLines("a Running", "b Running", "synced")
		f.api.Put(newJob("a", complete), newJob("c", running))
		f.api.Delete(newJob("b", running))
		f.wantLines("a Complete", "c Running", "b deleted")
	})
}

func TestWatchReportsWhatItMissedWhenItsVersionHasExpired(t *testing.T) {
	withFixture(t, func(f *fixture) {
		edited, gone, replaced := newJob("edited", running), newJob("gone", running), newJob("replaced", running)
		f.api.Put(edited, gone, replaced, newJob("same", running))
		f.watchJobs()
		f.wantLines("edited Running", "gone Running", "replaced Running", "same Running", "synced")

		f.api.Compact([]client.Object{gone}, []client.Object{newJob("edited", complete), newJob("new", running)})
		advance(2 * time.Second)
		f.wantLines("gone deleted", "edited Complete", "new Running")

		successor := newJob("replaced", running)
		successor.UID = "successor"
		f.api.Compact([]client.Object{replaced}, []client.Object{successor})
		advance(4 * time.Second)
		f.wantLines("replaced deleted", "successor Running")
	})
}

func TestWatchGoesOnAfterADroppedConnection(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.watchJobs()
		f.api.Put(newJob("a", running))
		f.wantLines("synced", "a Running")
		f.api.Disconnect(nil)
		f.api.Put(newJob("a", complete))
		advance(2 * time.Second)
		f.wantLines("a Complete")
	})
}

func TestWatchEndsWhenTheAPIServerCannotBeReached(t *testing.T) {
	// Left to itself, client-go would retry both for ever, and turns the second into an empty stream.
	for _, dialErr := range []error{syscall.ECONNREFUSED, os.ErrDeadlineExceeded} {
		withFixture(t, func(f *fixture) {
			result := f.watchJobs()
			f.api.Put(newJob("a", running))
			advance(time.Minute)
			f.api.Disconnect(dialErr)
			advance(15 * time.Second)
			if err := f.resultOf(result); !errors.Is(err, dialErr) {
				f.Errorf("got %v, want %v", err, dialErr)
			}
		})
	}
}

func TestWatchReportsWhatTheUserMayListAndThenTheRefusal(t *testing.T) {
	for forbidden, want := range map[string][]string{"watch rayjobs": {"a Running", "synced"}, "list rayjobs": nil} {
		withFixture(t, func(f *fixture) {
			f.api.Put(newJob("a", running))
			f.forbid(forbidden)
			if err := f.resultOf(f.watchJobs()); !apierrors.IsForbidden(err) {
				f.Errorf("without the right to %s: %v", forbidden, err)
			}
			f.wantLines(want...)
		})
	}
}
