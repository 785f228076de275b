package rayjob

import (
	"testing"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

func TestAJobWaitsUntilAYoungerOneOfItsIDHasGivenWayOrIsSeenToRun(t *testing.T) {
	contested := func() *world {
		w := newWorld(t, rayv1.HTTPMode, selected, func(spec *rayv1.RayJobSpec) { spec.JobID = "nightly" })
		rival := w.job.DeepCopy()
		rival.Name, rival.Status.JobDeploymentStatus = "younger", rayv1.JobDeploymentStatusInitializing
		w.jobsWithSameID = []*rayv1.RayJob{rival}
		w.wait(time.Minute)
		w.expectCause("waiting for RayJob younger")
		return w
	}
	w := contested()
	w.jobsWithSameID = nil
	w.finish(ray.JobSucceeded)
	w.expect(success)

	w = contested()
	w.jobsWithSameID[0].Status.JobDeploymentStatus = rayv1.JobDeploymentStatusRunning
	w.untilFinished()
	w.expect(outcome{State: "Failed", Reason: "SubmissionFailed", Failed: 1})
}

func TestAnInteractiveIDThatRayCannotHaveIsNotPolled(t *testing.T) {
	w := newWorld(t, rayv1.InteractiveMode)
	w.edit(func(spec *rayv1.RayJobSpec) { spec.JobID = "typo" })
	w.untilState("Running")
	w.edit(func(spec *rayv1.RayJobSpec) { spec.JobID = "a/b" })
	w.wait(10 * time.Second)
	if id := w.status().JobID; id != "typo" {
		t.Errorf("the job follows the ID %q", id)
	}
}

func TestAnAttemptThatRayHasShownIsNotStalledByItsID(t *testing.T) {
	inModes(t, automaticModes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		w := newWorld(t, mode, nightly)
		w.untilRunning()
		w.restartOperator()
		const id = "run#1" // An earlier operator took it.
		w.job.Spec.JobID, w.status().JobID, w.status().Applied, w.jobs[id] = id, id, nil, w.jobs["nightly"]
		if w.wait(time.Minute); w.holds("Stalled") || w.status().Cause != "" {
			t.Errorf("it is stalled by: %s", w.status().Cause)
		}
		w.finish(ray.JobSucceeded)
		w.expect(success)
	})
}
