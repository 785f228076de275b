package ops_test

import (
	"context"
	"errors"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/test/fakeapi"
)

func (f *fixture) awaitComplete() <-chan error {
	return f.start(func(ctx context.Context) error {
		isComplete := func(job *rayv1.RayJob) bool { return job.Status.JobDeploymentStatus == complete }
		job, err := ops.Await(ctx, f.client, trainRef, isComplete)
		if err == nil && !isComplete(job) {
			return errors.New("it returned an earlier state")
		}
		return err
	})
}

func TestAwaitSeesAChangeAtOnceAlsoAsTheObjectIsDeleted(t *testing.T) {
	for _, deleted := range []bool{false, true} {
		withFixture(t, func(f *fixture) {
			f.api.Put(newJob("train", running))
			result := f.awaitComplete()
			if deleted {
				f.api.Delete(newJob("train", complete))
			} else {
				f.api.Put(newJob("train", complete))
			}
			f.must(f.resultOf(result))
		})
	}
}

func TestAwaitOutlastsAnOutageOfTheAPIServerButNotALongOne(t *testing.T) {
	unavailable := func(fakeapi.Request) error { return apierrors.NewServiceUnavailable("it is starting") }
	withFixture(t, func(f *fixture) {
		f.api.Put(newJob("train", running))
		result := f.awaitComplete()
		advance(time.Hour)
		f.api.Disconnect(syscall.ECONNREFUSED)
		advance(time.Minute)
		f.api.Reject(unavailable)
		f.api.Disconnect(nil)
		f.api.Put(newJob("train", complete))
		advance(50 * time.Second)
		f.api.Reject(nil)
		advance(time.Second)
		f.must(f.resultOf(result))

		f.api.Put(newJob("train", running))
		result = f.awaitComplete()
		f.api.Disconnect(syscall.ECONNREFUSED)
		advance(125 * time.Second)
		f.wantError(f.resultOf(result), "connection refused")
		f.wantError(f.resultOf(f.awaitComplete()), "connection refused") // A first call is not repeated.
	})
}

func TestAwaitPollsForAUserWhoMayOnlyGet(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.api.Put(newJob("train", running))
		f.forbid("list rayjobs", "watch rayjobs")
		result := f.awaitComplete()
		advance(5 * time.Minute)
		f.api.Put(newJob("train", complete))
		advance(time.Second)
		f.must(f.resultOf(result))
	})
}

func TestAwaitDoesNotTakeASuccessorForItsObject(t *testing.T) {
	successor := newJob("train", complete)
	successor.UID = "successor"
	for _, put := range [][]client.Object{nil, {successor}} {
		withFixture(t, func(f *fixture) {
			f.api.Put(newJob("train", running))
			result := f.awaitComplete()
			f.api.Compact([]client.Object{newJob("train", running)}, put)
			advance(time.Second)
			if err := f.resultOf(result); !errors.Is(err, ops.ErrDeleted) {
				f.Errorf("with %d successors: %v", len(put), err)
			}
		})
	}
}
