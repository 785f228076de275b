package v1

import "testing"

func TestAJobAndItsLastAttemptHaveOneResult(t *testing.T) {
	for _, c := range []struct {
		state  JobDeploymentStatus
		reason string
		inRay  JobStatus
		want   JobResult
	}{
		{"Complete", "", "SUCCEEDED", ResultSucceeded},
		{"Complete", "", "STOPPED", ResultStopped},
		{"Complete", ReasonGracePeriodExceeded, "SUCCEEDED", ResultSucceeded},
		{"Complete", ReasonGracePeriodExceeded, "STOPPED", ResultStopped},
		{"Failed", ReasonGracePeriodExceeded, "FAILED", ResultFailed},
		{"Failed", ReasonAppFailed, "FAILED", ResultFailed},
		{"Failed", ReasonDeadlineExceeded, "SUCCEEDED", ResultFailed},
		{"Failed", ReasonDeadlineExceeded, "STOPPED", ResultFailed},
		{"Failed", ReasonHeadLost, "", ResultFailed},
	} {
		job := RayJobStatus{JobDeploymentStatus: c.state, Reason: c.reason, JobStatus: c.inRay}
		attempt := JobAttempt{Reason: c.reason, JobStatus: c.inRay}
		if job.Result() != c.want || attempt.Result() != c.want {
			t.Errorf("%+v: the job has %q, and its attempt %q", c, job.Result(), attempt.Result())
		}
	}
}

func TestAJobThatHasNotEndedHasNoResultWhateverRaySays(t *testing.T) {
	for _, state := range []JobDeploymentStatus{"", "Running", "Retrying", "Suspended", "ValidationFailed"} {
		got := (&RayJobStatus{JobDeploymentStatus: state, JobStatus: JobStatusSucceeded}).Result()
		if got != ResultNone {
			t.Errorf("a job that is %q has the result %q", state, got)
		}
	}
	if got := (&JobAttempt{Reason: "Suspended", JobStatus: JobStatusRunning}).Result(); got != ResultSuspended {
		t.Errorf("a suspended attempt has the result %q", got)
	}
}
