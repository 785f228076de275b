package v1

// JobResult is how a job or one of its attempts ended. It is not Ray's JobStatus: a job that missed
// its deadline has failed, whatever Ray says afterwards. It is derived, and never stored.
type JobResult string

// The results. Only an attempt can have ResultSuspended.
const (
	ResultNone      JobResult = ""
	ResultSucceeded JobResult = "Succeeded"
	ResultStopped   JobResult = "Stopped"
	ResultFailed    JobResult = "Failed"
	ResultSuspended JobResult = "Suspended"
)

// Result returns the job's result, or ResultNone until it has ended.
func (status *RayJobStatus) Result() JobResult {
	if !status.JobDeploymentStatus.Finished() {
		return ResultNone
	}
	return resultOf(status.JobDeploymentStatus == JobDeploymentStatusFailed, status.JobStatus)
}

// Result returns the attempt's result. That of a finished job's last attempt is the job's.
func (attempt *JobAttempt) Result() JobResult {
	if attempt.Reason == string(ResultSuspended) {
		return ResultSuspended
	}
	// A slow submitter is the one reason that fails nothing.
	return resultOf(attempt.Reason != "" && attempt.Reason != ReasonGracePeriodExceeded, attempt.JobStatus)
}

func resultOf(failedByOperator bool, inRay JobStatus) JobResult {
	switch {
	case failedByOperator || inRay == JobStatusFailed:
		return ResultFailed
	case inRay == JobStatusStopped:
		return ResultStopped
	default:
		return ResultSucceeded
	}
}

// CurrentAttempt returns the record of the attempt that the status is about, or the start of one.
func (status *RayJobStatus) CurrentAttempt() JobAttempt {
	attempt := JobAttempt{Number: 1, RayClusterName: status.RayClusterName}
	if status.Failed != nil {
		attempt.Number += *status.Failed
	}
	if n := len(status.Attempts); n > 0 {
		last := status.Attempts[n-1]
		if status.JobDeploymentStatus.Finished() || last.RayClusterName == status.RayClusterName {
			return last
		}
		attempt.Number = last.Number + 1
	} else if status.Result() == ResultFailed { // KubeRay counts its failures, and keeps no record.
		attempt.Number = max(1, attempt.Number-1)
	}
	return attempt
}
