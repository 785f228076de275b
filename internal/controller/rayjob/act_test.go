package rayjob

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

func TestAnOperatorThatDiesBeforeAnyOneWriteLosesNothing(t *testing.T) {
	inModes(t, modes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		whole := newWorld(t, mode, shutdown)
		whole.finish(ray.JobSucceeded)
		for write := 1; write <= whole.writes; write++ {
			w := newWorld(t, mode, shutdown)
			w.fatalWrite, w.result = write, ray.JobSucceeded
			w.onDeath = func() {
				// A backup from this moment has the annotations, and not the status.
				checkpoint, status := w.job.Annotations[rayv1.AnnotationCheckpoint], w.status()
				if !strings.Contains(checkpoint, status.RayClusterName) ||
					w.state().Finished() && !strings.Contains(checkpoint, string(w.state())) {
					t.Errorf("before write %d, the status is ahead of the checkpoint %q", write, checkpoint)
				}
				if w.state() != "" && len(w.job.Finalizers) == 0 {
					t.Errorf("before write %d, the job is %s without its finalizer", write, w.state())
				}
			}
			w.untilFinished()
			w.wait(time.Minute)
			w.expect(success)
			if w.fatalWrite != 0 || w.cluster != nil {
				t.Errorf("write %d: the operator died: %t; the cluster is gone: %t", write, w.fatalWrite == 0,
					w.cluster == nil)
			}
		}
	})
}

// staleJob is an API server for which the cached RayJob is never current.
type staleJob struct{ *world }

var errStale = apierrors.NewConflict(schema.GroupResource{}, "train", errors.New("it has changed"))

func (staleJob) Confirm(context.Context, client.Object) error { return errStale }

func (staleJob) Annotate(context.Context, client.Object, string, string, ...string) error {
	return errStale
}

func (staleJob) WriteStatus(context.Context, client.Object, any) error { return errStale }

// noFinalizers is an API server that only fails to set finalizers.
type noFinalizers struct{ *world }

func (noFinalizers) SetFinalizer(context.Context, client.Object, string, bool) error { return errStale }

func TestAFailingAPIServerDoesNotDelayAStop(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, deadline(30))
	w.untilRunning()
	w.now = w.now.Add(time.Minute)
	w.reconcile()
	w.poll()
	w.reconcile()
	w.expect(outcome{State: "Failed", Ray: "RUNNING", Reason: "DeadlineExceeded", Failed: 1, Runs: 1})

	w.job.Annotations, w.operator.writer = nil, staleJob{w}
	w.reconcile()
	if !w.want.Stop {
		t.Error("the watcher was not told to stop the job")
	}
}

func TestNoChildIsCreatedBeforeTheFinalizerIsSet(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode)
	w.reconcile()
	w.job.Finalizers, w.operator.writer = nil, noFinalizers{w}
	if w.reconcile(); w.cluster != nil {
		t.Error("the cluster was created")
	}
}

func TestCleanUpDeletesNothingOfAJobThatHasChangedSinceItWasCached(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, shutdown, ttl(10))
	w.finish(ray.JobSucceeded)
	w.operator.writer = staleJob{w}
	if w.wait(time.Minute); w.cluster == nil {
		t.Error("the cluster was deleted")
	}
}

func TestAStatusThatIsNotStoredSendsNoEvent(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, func(spec *rayv1.RayJobSpec) { spec.Entrypoint = "" })
	w.operator = &controller{writer: staleJob{w}, ray: w}
	if w.wait(time.Minute); len(w.events) > 0 {
		t.Errorf("events %v", w.events)
	}
	w.operator.writer = w
	if w.wait(time.Minute); !slices.Equal(w.events, []string{"InvalidRayJobSpec"}) {
		t.Errorf("events %v", w.events)
	}
}
