package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func init() { register(&RayCronJob{}, &RayCronJobList{}) }

// What a RayCronJob writes on each of its RayJobs.
const (
	LabelCronJobName        = "ray.io/cronjob-name"
	AnnotationScheduledTime = "ray.io/cronjob-scheduled-timestamp"
)

// Reasons of a RayCronJob's conditions and events.
const (
	ReasonInvalidCronJobSpec = "InvalidRayCronJobSpec"
	ReasonCronJobSuspended   = "SuspendedRayCronJob"
	ReasonScheduled          = "Scheduled"
	ReasonJobAlreadyActive   = "JobAlreadyActive"
	ReasonMissedSchedule     = "MissedSchedule"
)

// RayCronJob creates RayJobs on a schedule.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=all
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="schedule",type=string,JSONPath=".spec.schedule"
// +kubebuilder:printcolumn:name="timezone",type=string,JSONPath=".spec.timeZone"
// +kubebuilder:printcolumn:name="last schedule",type=date,JSONPath=".status.lastScheduleTime"
// +kubebuilder:printcolumn:name="age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="suspend",type=boolean,JSONPath=".spec.suspend"
// +kubebuilder:printcolumn:name="cause",type=string,JSONPath=".status.cause"
type RayCronJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The schedule, and the job to run.
	Spec RayCronJobSpec `json:"spec,omitempty"`
	// The schedule as last seen.
	Status RayCronJobStatus `json:"status,omitempty"`
	// Written by the operator, to restore fields that a client such as Kueue drops. Leave it as it is.
	Recorded *Recorded `json:"recorded,omitempty"`
}

// RayCronJobList is a list of RayCronJobs.
//
// +kubebuilder:object:root=true
type RayCronJobList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RayCronJob `json:"items"`
}

// ConcurrencyPolicy says what a tick does while an earlier job is unfinished.
//
// +kubebuilder:validation:Enum=Allow;Forbid;Replace
type ConcurrencyPolicy string

// The concurrency policies.
const (
	AllowConcurrent   ConcurrencyPolicy = "Allow"
	ForbidConcurrent  ConcurrencyPolicy = "Forbid"
	ReplaceConcurrent ConcurrencyPolicy = "Replace"
)

// RayCronJobSpec describes a schedule and its job.
type RayCronJobSpec struct {
	// The spec of each RayJob.
	JobTemplate RayJobSpec `json:"jobTemplate"`
	// Labels and annotations for each RayJob, such as a Kueue queue's name.
	JobMetadata *JobMetadata `json:"jobMetadata,omitempty"`
	// Five cron fields, a word such as @daily, or @every and a duration of at least a minute.
	Schedule string `json:"schedule"`
	// The schedule's IANA time zone, such as Europe/Paris. The default is the operator's.
	// +kubebuilder:validation:MinLength=1
	TimeZone *string `json:"timeZone,omitempty"`
	// Creates no jobs while true. Those that exist go on.
	Suspend bool `json:"suspend,omitempty"`
	// While an earlier job is unfinished, a tick starts another (Allow, the default), waits for it
	// (Forbid) or deletes it first (Replace).
	ConcurrencyPolicy ConcurrencyPolicy `json:"concurrencyPolicy,omitempty"`
	// Skips a tick whose job cannot be created within this many seconds. The default is no limit.
	// +kubebuilder:validation:Minimum=0
	StartingDeadlineSeconds *int64 `json:"startingDeadlineSeconds,omitempty"`
	// How many Complete RayJobs to keep. The default is all.
	// +kubebuilder:validation:Minimum=0
	SuccessfulJobsHistoryLimit *int32 `json:"successfulJobsHistoryLimit,omitempty"`
	// How many Failed RayJobs to keep. The default is all.
	// +kubebuilder:validation:Minimum=0
	FailedJobsHistoryLimit *int32 `json:"failedJobsHistoryLimit,omitempty"`
}

// JobMetadata is what a RayCronJob puts on its RayJobs.
type JobMetadata struct {
	// Labels for each RayJob.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations for each RayJob.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// RayCronJobStatus is a schedule as last seen.
type RayCronJobStatus struct {
	// The last tick for which a job was created.
	LastScheduleTime *metav1.Time `json:"lastScheduleTime,omitempty"`
	// The next tick. There is none while the schedule is suspended or invalid.
	NextScheduleTime *metav1.Time `json:"nextScheduleTime,omitempty"`
	// When a job last succeeded.
	LastSuccessfulTime *metav1.Time `json:"lastSuccessfulTime,omitempty"`
	// The names of the unfinished RayJobs, at most the newest 100.
	Active []string `json:"active,omitempty"`
	// Why the last tick has no job.
	Cause string `json:"cause,omitempty"`
	// Ready is true while the schedule is followed; Stalled means that it needs help.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The generation of the spec that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}
