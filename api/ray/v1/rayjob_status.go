package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// AnnotationCheckpoint holds a RayJob's attempt and result as JSON, for a restore that drops the status.
const AnnotationCheckpoint = "remora.ray.io/checkpoint"

// JobStatus is Ray's word on a job. It is empty until Ray has shown the job.
type JobStatus string

// The statuses that Ray gives a job.
const (
	JobStatusPending   JobStatus = "PENDING"
	JobStatusRunning   JobStatus = "RUNNING"
	JobStatusSucceeded JobStatus = "SUCCEEDED"
	JobStatusFailed    JobStatus = "FAILED"
	JobStatusStopped   JobStatus = "STOPPED"
)

// Terminal reports whether the job has ended. Ray never changes such a status.
func (status JobStatus) Terminal() bool {
	return status == JobStatusSucceeded || status == JobStatusFailed || status == JobStatusStopped
}

// JobDeploymentStatus is where a RayJob is in its life.
type JobDeploymentStatus string

// The states of a RayJob.
const (
	JobDeploymentStatusNew              JobDeploymentStatus = ""
	JobDeploymentStatusInitializing     JobDeploymentStatus = "Initializing"
	JobDeploymentStatusWaiting          JobDeploymentStatus = "Waiting"
	JobDeploymentStatusRunning          JobDeploymentStatus = "Running"
	JobDeploymentStatusComplete         JobDeploymentStatus = "Complete"
	JobDeploymentStatusFailed           JobDeploymentStatus = "Failed"
	JobDeploymentStatusRetrying         JobDeploymentStatus = "Retrying"
	JobDeploymentStatusSuspending       JobDeploymentStatus = "Suspending"
	JobDeploymentStatusSuspended        JobDeploymentStatus = "Suspended"
	JobDeploymentStatusValidationFailed JobDeploymentStatus = "ValidationFailed"
)

// Finished reports whether the RayJob has its final result.
func (state JobDeploymentStatus) Finished() bool {
	return state == JobDeploymentStatusComplete || state == JobDeploymentStatusFailed
}

// Condition types of a RayJob, beside Ready and Stalled.
const (
	// ConditionComplete is true once the job has succeeded or was stopped.
	ConditionComplete = "Complete"
	// ConditionFailed is true once the last attempt has failed.
	ConditionFailed = "Failed"
	// ConditionJobSuspended is true while the job is suspended and its pods are gone.
	ConditionJobSuspended = "Suspended"
	// ConditionSubmitterFallback is true once the submitter's small image could not be run.
	// Submitters then run in the Ray image.
	ConditionSubmitterFallback = "SubmitterFallback"
)

// Values of a RayJob's status.reason, beside ReasonHeadLost.
const (
	ReasonAppFailed                  = "AppFailed"
	ReasonSubmissionFailed           = "SubmissionFailed"
	ReasonDeadlineExceeded           = "DeadlineExceeded"
	ReasonPreRunningDeadlineExceeded = "PreRunningDeadlineExceeded"
	ReasonGracePeriodExceeded        = "JobDeploymentStatusTransitionGracePeriodExceeded"
	ReasonStatusCheckTimeoutExceeded = "JobStatusCheckTimeoutExceeded"
	ReasonJobValidationFailed        = "ValidationFailed"
	ReasonJobLost                    = "JobLost"
	ReasonResultUnknown              = "ResultUnknown"
)

// Reasons of a RayJob's conditions and events.
const (
	ReasonInvalidJobMetadata = "InvalidRayJobMetadata"
	ReasonInvalidJobSpec     = "InvalidRayJobSpec"
	ReasonInvalidJobStatus   = "InvalidRayJobStatus"
	ReasonClusterNotFound    = "RayClusterNotFound"
	ReasonPoolNotFound       = "RayClusterPoolNotFound"
	ReasonWaitingForPool     = "WaitingForPool"
	ReasonWaitingForSweep    = "WaitingForSweep"
	ReasonClusterUnreadable  = "RayClusterUnreadable"
	ReasonEntrypointShell    = "EntrypointShell"
	ReasonJobIDInUse         = "JobIDInUse"
	ReasonPodsAbandoned      = "PodsAbandoned"
	ReasonRestored           = "Restored"
	ReasonAlreadySubmitted   = "AlreadySubmitted"
	ReasonHeadLostEarly      = "HeadLostBeforeSubmission"
)

// RayJobStatus is a job as last seen.
type RayJobStatus struct {
	// Ray's own times for the job.
	RayJobInfo RayJobStatusInfo `json:"rayJobInfo,omitzero"`
	// Ray's submission ID for this attempt.
	JobID string `json:"jobId,omitempty"`
	// The cluster of this attempt.
	RayClusterName string `json:"rayClusterName,omitempty"`
	// The host and port of that cluster's dashboard.
	DashboardURL string `json:"dashboardURL,omitempty"`
	// Ray's word on the job: PENDING, RUNNING, SUCCEEDED, FAILED or STOPPED.
	JobStatus JobStatus `json:"jobStatus,omitempty"`
	// Initializing, Waiting, Running, Retrying, Suspending, Suspended, ValidationFailed, or one of
	// the final Complete and Failed.
	JobDeploymentStatus JobDeploymentStatus `json:"jobDeploymentStatus,omitempty"`
	// Why the attempt failed, in a word.
	Reason string `json:"reason,omitempty"`
	// Ray's message, or the operator's if it ended the attempt.
	Message string `json:"message,omitempty"`
	// What the job is waiting for, or why it failed.
	Cause string `json:"cause,omitempty"`
	// When this attempt began. Both deadlines count from here.
	StartTime *metav1.Time `json:"startTime,omitempty"`
	// When the job became Complete or Failed. Clean-up delays count from here.
	EndTime *metav1.Time `json:"endTime,omitempty"`
	// Since when Ray has not answered.
	JobStatusCheckFailureStartTime *metav1.Time `json:"jobStatusCheckFailureStartTime,omitempty"`
	// 1 once the job has succeeded.
	// +kubebuilder:default=0
	Succeeded *int32 `json:"succeeded,omitempty"`
	// The number of failed attempts.
	// +kubebuilder:default=0
	Failed *int32 `json:"failed,omitempty"`
	// The status of this attempt's cluster.
	RayClusterStatus RayClusterStatus `json:"rayClusterStatus,omitzero"`
	// The head that the job may be running on. It is recorded before anything may submit.
	// A Failed job keeps it until the operator has stopped the job in Ray, or for good if Ray went silent.
	Head *JobHead `json:"head,omitempty"`
	// The spec that this attempt runs.
	Applied *AppliedJobSpec `json:"applied,omitempty"`
	// The last five attempts that ended, oldest first.
	Attempts []JobAttempt `json:"attempts,omitempty"`
	// Complete and Failed are final. Ready is true with Complete; Stalled means that the job needs help.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The generation of the spec that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// RayJobStatusInfo holds Ray's own times for a job.
type RayJobStatusInfo struct {
	// When Ray accepted the job.
	StartTime *metav1.Time `json:"startTime,omitempty"`
	// When the job ended.
	EndTime *metav1.Time `json:"endTime,omitempty"`
}

// JobHead identifies one run of a head. A job does not move to another.
type JobHead struct {
	// The head pod's UID.
	PodUID types.UID `json:"podUID"`
	// How often Ray had restarted in that pod.
	RestartCount int32 `json:"restartCount,omitempty"`
	// Ray's session name.
	Session string `json:"session,omitempty"`
	// When this was recorded.
	Since metav1.Time `json:"since"`
	// True while nothing has been allowed to submit to this head.
	Held bool `json:"held,omitempty"`
	// True if the job is submitted with the RayJob's UID in its metadata, which tells it from another
	// job with the same ID.
	Marked bool `json:"marked,omitempty"`
}

// AppliedJobSpec records the fields that an attempt was made from, so that an edit can be told.
type AppliedJobSpec struct {
	// The last generation of the spec that matched the digests.
	Generation int64 `json:"generation,omitempty"`
	// A short hash of each field that is set.
	Digests map[string]string `json:"digests,omitempty"`
}

// JobAttempt records an attempt that has ended.
type JobAttempt struct {
	// The attempt's number, from 1. Suspended attempts are counted too.
	Number int32 `json:"number"`
	// Ray's submission ID.
	JobID string `json:"jobId,omitempty"`
	// The cluster that it ran on.
	RayClusterName string `json:"rayClusterName,omitempty"`
	// When it began.
	StartTime *metav1.Time `json:"startTime,omitempty"`
	// When Ray accepted its job.
	RunningTime *metav1.Time `json:"runningTime,omitempty"`
	// When it ended.
	EndTime *metav1.Time `json:"endTime,omitempty"`
	// The job's last status.
	JobStatus JobStatus `json:"jobStatus,omitempty"`
	// Why it failed, or Suspended.
	Reason string `json:"reason,omitempty"`
	// The start of its message.
	Message string `json:"message,omitempty"`
	// The entrypoint's exit code, if Ray gave one.
	ExitCode *int32 `json:"exitCode,omitempty"`
	// The last lines of its log, if Ray could still give them.
	LogTail string `json:"logTail,omitempty"`
	// Up to ten of its pods that were still there a minute past their grace period, as on a dead node.
	// The job went on without them, and they may still run.
	AbandonedPods []AbandonedPod `json:"abandonedPods,omitempty"`
}

// AbandonedPod is a deleted pod whose end no kubelet confirmed.
type AbandonedPod struct {
	// The pod's name.
	Name string `json:"name"`
	// The node that it was on.
	Node string `json:"node,omitempty"`
}
