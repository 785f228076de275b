package rayjob

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// joinSweep puts the job in a sweep that runs two at a time, with older jobs in these states.
func (w *world) joinSweep(others ...rayv1.JobDeploymentStatus) {
	w.job.Labels = map[string]string{rayv1.LabelSweep: "lr"}
	metav1.SetMetaDataAnnotation(&w.job.ObjectMeta, rayv1.AnnotationSweepLimit, "2")
	w.sweep, w.woken = nil, true
	for _, state := range others {
		other := w.job.DeepCopy()
		other.Name, other.UID, other.Status.JobDeploymentStatus = "a", w.uid(), state
		other.Spec.Suspend = state == rayv1.JobDeploymentStatusSuspended
		w.sweep = append(w.sweep, other)
	}
}

func TestAJobOfASweepWaitsForThoseThatRunOrAreAhead(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, shutdown, deadline(60))
	w.joinSweep(rayv1.JobDeploymentStatusRetrying, rayv1.JobDeploymentStatusNew)
	w.wait(10 * time.Second)
	writes := w.writes
	w.woken = true
	w.wait(5 * time.Minute)
	w.expectCause("waiting for its turn in sweep lr, which runs 2 at a time")
	if w.cluster != nil || w.writes != writes {
		t.Fatalf("it has the cluster %v, and made %d writes while it waited", w.cluster, w.writes-writes)
	}
	w.joinSweep(rayv1.JobDeploymentStatusRunning, rayv1.JobDeploymentStatusSuspended)
	w.finish(ray.JobSucceeded)
	w.expect(success)
}

func TestARetryKeepsItsPlaceInASweep(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, retries(1))
	w.joinSweep()
	w.untilRunning()
	w.joinSweep(rayv1.JobDeploymentStatusNew, rayv1.JobDeploymentStatusNew)
	if w.finish(ray.JobFailed); len(w.runs) != 2 {
		t.Errorf("it ran %d times", len(w.runs))
	}
}
