package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func init() { register(&RayJob{}, &RayJobList{}) }

// FinalizerRayJob holds a RayJob until Ray has been asked to stop its job.
const FinalizerRayJob = "ray.io/rayjob-finalizer"

// AnnotationEntrypointShell names, on a RayJob, the shell that first reads its entrypoint.
const AnnotationEntrypointShell = "remora.ray.io/entrypoint-shell"

// Values of AnnotationEntrypointShell.
const (
	// EntrypointShellCluster sends the text to Ray unchanged.
	EntrypointShellCluster = "cluster"
	// EntrypointShellSubmitter passes it through the submitter's shell first, as KubeRay does.
	EntrypointShellSubmitter = "submitter"
)

// AnnotationRelease is written on a submitter's pod to let it submit. Its value is the Ray session
// that the job may go to.
const AnnotationRelease = "remora.ray.io/release"

// AnnotationLogOf is on a submitter's pod that is kept for its log after its Job was deleted. Its value
// is the RayCluster of that attempt.
const AnnotationLogOf = "remora.ray.io/log-of"

// RayJob runs one Ray job, on a cluster of its own or on an existing one.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=all
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="oldSelf.?status.?jobDeploymentStatus.orValue('New') != 'Running' || !has(oldSelf.spec) || (self.spec.?clusterSelector[?'ray.io/cluster'].hasValue() ? oldSelf.spec.?clusterSelector[?'ray.io/cluster'].hasValue() && self.spec.clusterSelector['ray.io/cluster'] == oldSelf.spec.clusterSelector['ray.io/cluster'] : !oldSelf.spec.?clusterSelector[?'ray.io/cluster'].hasValue())",message="cannot change while the job is Running",fieldPath=".spec.clusterSelector"
// +kubebuilder:validation:XValidation:rule="oldSelf.?status.?jobDeploymentStatus.orValue('New') != 'Running' || !has(oldSelf.spec) || self.spec.submissionMode == oldSelf.spec.submissionMode || oldSelf.spec.submissionMode.size() == 0 && self.spec.submissionMode == 'K8sJobMode'",message="cannot change while the job is Running",fieldPath=".spec.submissionMode"
// +kubebuilder:validation:XValidation:rule="oldSelf.?status.?jobDeploymentStatus.orValue('New') != 'Running' || !has(oldSelf.spec) || !has(self.spec.jobId) || self.spec.jobId.size() == 0 || has(oldSelf.spec.jobId) && self.spec.jobId == oldSelf.spec.jobId || has(oldSelf.status.jobId) && self.spec.jobId == oldSelf.status.jobId || oldSelf.spec.submissionMode == 'InteractiveMode' && !has(oldSelf.status.jobStatus)",message="cannot change while the job is Running",fieldPath=".spec.jobId"
// +kubebuilder:printcolumn:name="job status",type=string,JSONPath=".status.jobStatus"
// +kubebuilder:printcolumn:name="deployment status",type=string,JSONPath=".status.jobDeploymentStatus"
// +kubebuilder:printcolumn:name="ray cluster name",type=string,JSONPath=".status.rayClusterName"
// +kubebuilder:printcolumn:name="start time",type=string,JSONPath=".status.startTime"
// +kubebuilder:printcolumn:name="end time",type=string,JSONPath=".status.endTime"
// +kubebuilder:printcolumn:name="age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="cause",type=string,JSONPath=".status.cause"
type RayJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The job that is wanted.
	// +kubebuilder:validation:XValidation:rule="has(self.managedBy) == has(oldSelf.managedBy)",message="managedBy cannot be added or removed",fieldPath=".managedBy"
	Spec RayJobSpec `json:"spec,omitempty"`
	// The job as last seen.
	Status RayJobStatus `json:"status,omitempty"`
	// Written by the operator, to restore fields that a client such as Kueue drops. Leave it as it is.
	Recorded *Recorded `json:"recorded,omitempty"`
}

// RayJobList is a list of RayJobs.
//
// +kubebuilder:object:root=true
type RayJobList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RayJob `json:"items"`
}

// JobSubmissionMode says who hands a job to Ray.
type JobSubmissionMode string

// The submission modes.
const (
	K8sJobMode      JobSubmissionMode = "K8sJobMode"
	HTTPMode        JobSubmissionMode = "HTTPMode"
	InteractiveMode JobSubmissionMode = "InteractiveMode"
	SidecarMode     JobSubmissionMode = "SidecarMode"
)

// RayJobSpec describes a job, its cluster, and what happens once it ends.
type RayJobSpec struct {
	// Seconds from an attempt's start until the job is stopped and fails, with no retry.
	ActiveDeadlineSeconds *int32 `json:"activeDeadlineSeconds,omitempty"`
	// Seconds that an attempt may spend in Initializing or Waiting before it fails.
	// +kubebuilder:validation:Minimum=1
	PreRunningDeadlineSeconds *int32 `json:"preRunningDeadlineSeconds,omitempty"`
	// How often a failed attempt is retried, each time on a new cluster.
	// +kubebuilder:default=0
	BackoffLimit *int32 `json:"backoffLimit,omitempty"`
	// The cluster to create for each attempt.
	// +kubebuilder:validation:XValidation:rule="!has(self.idleShutdown)",message="not in a RayJob; use shutdownAfterJobFinishes",fieldPath=".idleShutdown"
	RayClusterSpec *RayClusterSpec `json:"rayClusterSpec,omitempty"`
	// Starts the job once the head and this many worker pods are ready. The default is all of them.
	// +kubebuilder:validation:Minimum=0
	MinReadyWorkers *int32 `json:"minReadyWorkers,omitempty"`
	// Replaces the submitter's pod in K8sJobMode. A first container with a command must submit the
	// job itself, under the ID in RAY_JOB_SUBMISSION_ID.
	SubmitterPodTemplate *corev1.PodTemplateSpec `json:"submitterPodTemplate,omitempty"`
	// Metadata that Ray stores with the job.
	Metadata map[string]string `json:"metadata,omitempty"`
	// Runs the job on the existing RayCluster that the key ray.io/cluster names, or on a cluster of its
	// own from the RayClusterPool that the key remora.ray.io/pool names.
	ClusterSelector map[string]string `json:"clusterSelector,omitempty"`
	// Settings for the submitter's Job in K8sJobMode.
	SubmitterConfig *SubmitterConfig `json:"submitterConfig,omitempty"`
	// The controller that runs this job. It cannot change.
	// +kubebuilder:validation:Enum="ray.io/kuberay-operator";"kueue.x-k8s.io/multikueue"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="managedBy cannot change"
	ManagedBy *string `json:"managedBy,omitempty"`
	// What to delete once the job has ended, by outcome.
	DeletionStrategy *DeletionStrategy `json:"deletionStrategy,omitempty"`
	// The shell command that Ray runs on the cluster.
	Entrypoint string `json:"entrypoint,omitempty"`
	// Ray's runtime environment for the job, as YAML or JSON.
	RuntimeEnvYAML string `json:"runtimeEnvYAML,omitempty"`
	// Ray's submission ID. The default is a new one for each attempt. In InteractiveMode, set it
	// to the ID that you submitted.
	JobID string `json:"jobId,omitempty"`
	// Who submits: a Kubernetes Job (K8sJobMode), the operator (HTTPMode), a container in the head
	// pod (SidecarMode) or you (InteractiveMode).
	// +kubebuilder:default=K8sJobMode
	// +kubebuilder:validation:Enum="";K8sJobMode;HTTPMode;InteractiveMode;SidecarMode
	SubmissionMode JobSubmissionMode `json:"submissionMode,omitempty"`
	// Custom resources to reserve for the entrypoint, as a JSON object of numbers.
	EntrypointResources string `json:"entrypointResources,omitempty"`
	// The CPUs to reserve for the entrypoint.
	EntrypointNumCpus float64 `json:"entrypointNumCpus,omitempty"`
	// The GPUs to reserve for the entrypoint.
	EntrypointNumGpus float64 `json:"entrypointNumGpus,omitempty"`
	// Seconds from the job's end until shutdownAfterJobFinishes, onSuccess or onFailure applies.
	// +kubebuilder:default=0
	TTLSecondsAfterFinished int32 `json:"ttlSecondsAfterFinished,omitempty"`
	// Deletes the job's cluster once the job has ended.
	ShutdownAfterJobFinishes bool `json:"shutdownAfterJobFinishes,omitempty"`
	// Removes the cluster while true; the job then starts afresh. Needs shutdownAfterJobFinishes.
	Suspend bool `json:"suspend,omitempty"`
}

// Mode returns the submission mode, with its default. A job on a pool gets a submitter's pod only if it
// describes one: the CRD's default cannot be told from a choice, and that pod would take longer than the cluster.
func (spec *RayJobSpec) Mode() JobSubmissionMode {
	switch {
	case spec.SubmissionMode != "" && spec.SubmissionMode != K8sJobMode:
		return spec.SubmissionMode
	case spec.Pool() != "" && spec.SubmitterPodTemplate == nil && spec.SubmitterConfig == nil:
		return HTTPMode
	default:
		return K8sJobMode
	}
}

// Pool names the RayClusterPool that the job takes its cluster from, if any.
func (spec *RayJobSpec) Pool() string { return spec.ClusterSelector[LabelPool] }

// SelectsCluster reports whether the job runs on an existing cluster, which it shares.
func (spec *RayJobSpec) SelectsCluster() bool {
	return len(spec.ClusterSelector) > 0 && spec.Pool() == ""
}

// ShutsDown reports whether shutdownAfterJobFinishes is set, or implied by a pool.
func (spec *RayJobSpec) ShutsDown() bool {
	return spec.ShutdownAfterJobFinishes || spec.Pool() != "" && spec.DeletionStrategy == nil
}

// Suspendable reports whether the spec allows suspend.
func (spec *RayJobSpec) Suspendable() bool {
	return spec.Pool() != "" || spec.ShutdownAfterJobFinishes && !spec.SelectsCluster()
}

// SuspendApplies reports whether suspend is set, in a spec that allows it.
func (spec *RayJobSpec) SuspendApplies() bool { return spec.Suspend && spec.Suspendable() }

// SubmitterConfig holds settings for the submitter's Job.
type SubmitterConfig struct {
	// How often a failed submitter pod is replaced. The default is 2.
	BackoffLimit *int32 `json:"backoffLimit,omitempty"`
}
