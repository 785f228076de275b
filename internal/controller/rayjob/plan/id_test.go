package plan

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestAnIDBelongsToTheRayJobThatRunsOrElseToTheOldest(t *testing.T) {
	type job = rayv1.RayJob
	const older, younger = -time.Second, time.Second
	in := func(state rayv1.JobDeploymentStatus) func(*job) {
		return func(j *job) { j.Status.JobDeploymentStatus = state }
	}
	abandoned := func(reason string) func(*job) {
		return func(j *job) {
			j.Status = rayv1.RayJobStatus{
				JobDeploymentStatus: rayv1.JobDeploymentStatusFailed, Reason: reason, Head: &rayv1.JobHead{},
			}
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
		"on another cluster": {
			older, func(j *job) { j.Spec.ClusterSelector[rayv1.LabelCluster] = "other" }, false,
		},
	} {
		own := &job{
			ObjectMeta: metav1.ObjectMeta{Name: "train", CreationTimestamp: metav1.Unix(1e9, 0)},
			Spec: rayv1.RayJobSpec{
				SubmissionMode: rayv1.HTTPMode, JobID: "nightly",
				ClusterSelector: map[string]string{rayv1.LabelCluster: "shared"},
			},
		}
		rival := own.DeepCopy()
		rival.Name, rival.CreationTimestamp = "rival", metav1.NewTime(own.CreationTimestamp.Add(test.made))
		test.edit(rival)

		in := &inputs{job: own}
		if ClaimedID(rival) == ClaimedID(own) {
			in.JobsWithSameID = []*job{rival}
		}
		if holds := in.idHolder() != nil; holds != test.holds {
			t.Errorf("a rival that is %s: holds the ID = %t, want %t", name, holds, test.holds)
		}
	}
}
