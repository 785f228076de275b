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
