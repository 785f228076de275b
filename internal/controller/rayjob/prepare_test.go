package rayjob

import (
	"strings"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/shared/ray"
)

var storedPackage = strings.Repeat("0", 64) + "/_ray_pkg_0123456789abcdef.zip"

// newPreparingWorld returns a job with stored packages, at the moment when the watcher is told to submit it.
func newPreparingWorld(t *testing.T) *world {
	w := newWorld(t, rayv1.HTTPMode, retries(1))
	w.job.Annotations = map[string]string{rayv1.AnnotationPackages: storedPackage, rayv1.AnnotationEnvSecrets: "hf"}
	w.until("told to submit", func() bool { return w.want != nil && w.want.Submit != nil })
	return w
}

func TestTheCauseSaysWhatASubmissionWaitsFor(t *testing.T) {
	w := newPreparingWorld(t)
	extras, pinned := w.want.Extras, w.status().Head.Since.Time
	if extras.Job.UID != w.job.UID || extras.Packages != storedPackage || extras.EnvSecrets != "hf" ||
		!w.want.YoungSince.Equal(pinned) {
		t.Errorf("the watcher is told %+v", w.want)
	}
	w.answer.Preparation.Waiting = "waiting for the server"
	if w.reconcile(); w.status().Cause != "waiting for the server" || w.want.Submit == nil {
		t.Errorf("the cause is %q, and the want %+v", w.status().Cause, w.want)
	}
	w.answer.Preparation = rayquery.Preparation{}
	if w.untilRunning(); w.status().Cause != "" {
		t.Errorf("the cause is still %q", w.status().Cause)
	}
}

func TestAFailedPreparationIsRetriedUnlessItIsFinal(t *testing.T) {
	for _, final := range []bool{false, true} {
		w := newPreparingWorld(t)
		w.answer.Preparation, w.result = rayquery.Preparation{Failure: "no package", Final: final}, ray.JobSucceeded
		w.reconcile()
		w.untilFinished()
		first := w.status().Attempts[0]
		if first.Reason != rayv1.ReasonSubmissionFailed || first.Message != "no package" ||
			(w.state() == rayv1.JobDeploymentStatusFailed) != final {
			t.Errorf("final %t: %+v", final, w.status())
		}
	}
}
