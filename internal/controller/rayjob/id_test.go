package rayjob

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

func TestAnIDBelongsToTheRayJobThatRunsOrElseToTheOldest(t *testing.T) {
	type job = rayv1.RayJob
	const older, younger = -time.Second, time.Second
	in := func(state rayv1.JobDeploymentStatus) func(*job) {
		return func(j *job) { j.Status.JobDeploymentStatus = state }
	}
	abandoned := func(reason string) func(*job) {
		return func(j *job) {
			j.Status = rayv1.RayJobStatus{JobDeploymentStatus: rayv1.JobDeploymentStatusFailed, Reason: reason, Head: &rayv1.JobHead{}}
		}
	}
	for name, test := range map[string]struct {
		made  time.Duration
		edit  func(*job)
		holds bool
	}{
		"older and not yet seen":     {older, in(""), true},
		"older and starting":         {older, in(rayv1.JobDeploymentStatusInitializing), true},
		"younger and starting":       {younger, in(rayv1.JobDeploymentStatusInitializing), false},
		"younger and running":        {younger, in(rayv1.JobDeploymentStatusRunning), true},
		"as old, with a lower name":  {0, func(j *job) { j.Name = "a" }, true},
		"as old, with a higher name": {0, func(j *job) { j.Name = "z" }, false},
		"invalid":                    {older, in(rayv1.JobDeploymentStatusValidationFailed), false},
		"ended":                      {older, in(rayv1.JobDeploymentStatusFailed), false},
		"younger and being stopped":  {younger, abandoned(rayv1.ReasonDeadlineExceeded), true},
		"given up on in silence":     {older, abandoned(rayv1.ReasonStatusCheckTimeoutExceeded), false},
		"deleted before it ran":      {older, func(j *job) { j.DeletionTimestamp = &j.CreationTimestamp }, false},
		"interactive":                {older, func(j *job) { j.Spec.SubmissionMode = rayv1.InteractiveMode }, false},
		"managed elsewhere":          {older, func(j *job) { j.Spec.ManagedBy = new("other") }, false},
		"with another ID":            {older, func(j *job) { j.Spec.JobID = "weekly" }, false},
		"on another cluster":         {older, func(j *job) { j.Spec.ClusterSelector[rayv1.LabelCluster] = "other" }, false},
	} {
		own := newWorld(t, rayv1.HTTPMode, selected, func(spec *rayv1.RayJobSpec) { spec.JobID = "nightly" }).job
		rival := own.DeepCopy()
		rival.Name, rival.CreationTimestamp = "rival", metav1.NewTime(own.CreationTimestamp.Add(test.made))
		test.edit(rival)

		p := &planner{job: own}
		if claimOf(rival) == claimOf(own) {
			p.Rivals = []*job{rival}
		}
		if holds := p.idHolder() != nil; holds != test.holds {
			t.Errorf("a rival that is %s: holds the ID = %t, want %t", name, holds, test.holds)
		}
	}
}

func TestAJobWaitsUntilAYoungerOneOfItsIDHasGivenWayOrIsSeenToRun(t *testing.T) {
	contested := func() *world {
		w := newWorld(t, rayv1.HTTPMode, selected, func(spec *rayv1.RayJobSpec) { spec.JobID = "nightly" })
		rival := w.job.DeepCopy()
		rival.Name, rival.Status.JobDeploymentStatus = "younger", rayv1.JobDeploymentStatusInitializing
		w.rivals = []*rayv1.RayJob{rival}
		w.wait(time.Minute)
		w.expectCause("waiting for RayJob younger")
		return w
	}
	w := contested()
	w.rivals = nil
	w.finish(ray.JobSucceeded)
	w.expect(success)

	w = contested()
	w.rivals[0].Status.JobDeploymentStatus = rayv1.JobDeploymentStatusRunning
	w.untilFinished()
	w.expect(outcome{State: "Failed", Reason: "SubmissionFailed", Failed: 1})
}

func TestAnInteractiveIDThatRayCannotHaveIsNotAskedAbout(t *testing.T) {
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
