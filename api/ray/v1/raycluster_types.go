package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func init() { register(&RayCluster{}, &RayClusterList{}) }

// RayCluster is a Ray head and its groups of workers.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=all
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="desired workers",type=integer,JSONPath=".status.desiredWorkerReplicas"
// +kubebuilder:printcolumn:name="available workers",type=integer,JSONPath=".status.availableWorkerReplicas"
// +kubebuilder:printcolumn:name="cpus",type=string,JSONPath=".status.desiredCPU"
// +kubebuilder:printcolumn:name="memory",type=string,JSONPath=".status.desiredMemory"
// +kubebuilder:printcolumn:name="gpus",type=string,JSONPath=".status.desiredGPU"
// +kubebuilder:printcolumn:name="tpus",type=string,JSONPath=".status.desiredTPU",priority=1
// +kubebuilder:printcolumn:name="status",type=string,JSONPath=".status.state"
// +kubebuilder:printcolumn:name="age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="head pod IP",type=string,JSONPath=".status.head.podIP",priority=1
// +kubebuilder:printcolumn:name="head service IP",type=string,JSONPath=".status.head.serviceIP",priority=1
// +kubebuilder:printcolumn:name="ready",type=string,JSONPath=".status.conditions[?(@.type==\"Ready\")].status"
// +kubebuilder:printcolumn:name="closed",type=string,JSONPath=".status.conditions[?(@.type==\"Closed\")].status"
// +kubebuilder:printcolumn:name="cause",type=string,JSONPath=".status.cause"
// +kubebuilder:printcolumn:name="outdated",type=integer,JSONPath=".status.outdatedPods",priority=1
// +kubebuilder:printcolumn:name="idle shutdown",type=string,JSONPath=".status.idle.shutdownTime",priority=1
// +kubebuilder:validation:XValidation:rule="oldSelf.hasValue() || (size(self.metadata.name) <= 53 && self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$'))",optionalOldSelf=true,message="metadata.name must be at most 53 lower-case letters, digits and dashes, and start with a letter"
type RayCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The cluster that is wanted.
	// +kubebuilder:validation:XValidation:rule="has(self.managedBy) == has(oldSelf.managedBy)",message="managedBy cannot be added or removed",fieldPath=".managedBy"
	// +kubebuilder:validation:XValidation:rule="!has(self.gcsFaultToleranceOptions) || !has(oldSelf.gcsFaultToleranceOptions) || (self.gcsFaultToleranceOptions.?backend.orValue('redis') == 'redis') == (oldSelf.gcsFaultToleranceOptions.?backend.orValue('redis') == 'redis')",message="backend cannot change",fieldPath=".gcsFaultToleranceOptions.backend"
	Spec RayClusterSpec `json:"spec,omitempty"`
	// The cluster as last seen.
	Status RayClusterStatus `json:"status,omitempty"`
	// Written by the operator, to restore fields that a client such as Kueue drops. Leave it as it is.
	Recorded *Recorded `json:"recorded,omitempty"`
}

// RayClusterList is a list of RayClusters.
//
// +kubebuilder:object:root=true
type RayClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RayCluster `json:"items"`
}

// KubeRay's hashes cover the JSON of the spec types, so the order of their fields, their omitempty
// marks and their defaults are part of the API. A new field is optional and has no default.
//
// Validation rules sit on the smallest value that they cover. The API server skips a rule whose
// value is unchanged, so an invalid object stored earlier can still be suspended and deleted.

// RayClusterSpec describes a Ray cluster.
type RayClusterSpec struct {
	// What happens to running pods when their template changes.
	UpgradeStrategy *RayClusterUpgradeStrategy `json:"upgradeStrategy,omitempty"`
	// Authentication for the dashboard and for Ray's own traffic. Unset, a new cluster gets a token.
	AuthOptions *AuthOptions `json:"authOptions,omitempty"`
	// Removes all pods while true. Everything else stays.
	Suspend *bool `json:"suspend,omitempty"`
	// The controller that runs this cluster. It cannot change.
	// +kubebuilder:validation:Enum="ray.io/kuberay-operator";"kueue.x-k8s.io/multikueue"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="managedBy cannot change"
	ManagedBy *string `json:"managedBy,omitempty"`
	// Settings for Ray's autoscaler and its container.
	AutoscalerOptions *AutoscalerOptions `json:"autoscalerOptions,omitempty"`
	// Annotations for the head Service.
	HeadServiceAnnotations map[string]string `json:"headServiceAnnotations,omitempty"`
	// Runs Ray's autoscaler beside the head. It then sets each group's replicas.
	EnableInTreeAutoscaling *bool `json:"enableInTreeAutoscaling,omitempty"`
	// Keeps the cluster's state outside the head, so that it survives the head's loss.
	GcsFaultToleranceOptions *GcsFaultToleranceOptions `json:"gcsFaultToleranceOptions,omitempty"`
	// Collects logs and events for a history server.
	HistoryServerOptions *HistoryServerOptions `json:"historyServerOptions,omitempty"`
	// Isolates the cluster's pods with NetworkPolicies.
	NetworkPolicy *NetworkPolicyConfig `json:"networkPolicy,omitempty"`
	// Mutual TLS between Ray's processes.
	TLSOptions *TLSOptions `json:"tlsOptions,omitempty"`
	// The head pod and its Service.
	HeadGroupSpec HeadGroupSpec `json:"headGroupSpec"`
	// The version of Ray in the images, such as 2.54.0. It decides which features and probes apply.
	RayVersion string `json:"rayVersion,omitempty"`
	// The groups of workers.
	// +kubebuilder:validation:MaxItems=400
	// +kubebuilder:validation:XValidation:rule="size(self) > 200 || self.all(a, self.exists_one(b, a.groupName == b.groupName))",message="each groupName must be unique"
	WorkerGroupSpecs []WorkerGroupSpec `json:"workerGroupSpecs,omitempty"`
	// Suspends or deletes the cluster once nothing has used it for a time. Not in a RayJob or RayService.
	IdleShutdown *IdleShutdown `json:"idleShutdown,omitempty"`
}

// HeadGroupSpec describes the head pod and how it is reached.
//
// +kubebuilder:validation:XValidation:rule="has(self.template.spec) && size(self.template.spec.containers) > 0",message="needs a container",fieldPath=".template"
// +kubebuilder:validation:XValidation:rule="!has(self.rayStartParams) || !('labels' in self.rayStartParams)",message="set labels on the group, not here",fieldPath=".rayStartParams"
type HeadGroupSpec struct {
	// The head pod. Its first container runs Ray.
	Template corev1.PodTemplateSpec `json:"template"`
	// A base for the head Service. The operator sets its selector and adds the head's ports.
	HeadService *corev1.Service `json:"headService,omitempty"`
	// Exposes the dashboard through an Ingress, or a Route on OpenShift.
	EnableIngress *bool `json:"enableIngress,omitempty"`
	// The host, path and TLS of that Ingress.
	IngressOptions *IngressOptions `json:"ingressOptions,omitempty"`
	// The resources that the head offers to Ray, by Ray's names. The default is the container's limits.
	Resources map[string]string `json:"resources,omitempty"`
	// Labels for both the Ray node and its pod.
	Labels map[string]string `json:"labels,omitempty"`
	// Flags for ray start, without their dashes.
	// +optional
	RayStartParams map[string]string `json:"rayStartParams"`
	// The type of the head Service. The default is a headless ClusterIP.
	ServiceType corev1.ServiceType `json:"serviceType,omitempty"`
	// A PodDisruptionBudget for the head. With maxUnavailable 0 it cannot be evicted.
	DisruptionBudget *DisruptionBudget `json:"disruptionBudget,omitempty"`
}

// WorkerGroupSpec describes workers of one shape.
//
// +kubebuilder:validation:XValidation:rule="has(self.template.spec) && size(self.template.spec.containers) > 0",message="needs a container",fieldPath=".template"
// +kubebuilder:validation:XValidation:rule="!has(self.rayStartParams) || !('labels' in self.rayStartParams)",message="set labels on the group, not here",fieldPath=".rayStartParams"
// +kubebuilder:validation:XValidation:rule="self.groupName != 'headgroup'",message="headgroup is the head's own group",fieldPath=".groupName"
// +kubebuilder:validation:XValidation:rule="self.minReplicas <= self.maxReplicas",message="must not be above maxReplicas",fieldPath=".minReplicas"
// +kubebuilder:validation:XValidation:rule="self.replicas * self.numOfHosts <= 2147483647 || self.maxReplicas * self.numOfHosts <= 2147483647",message="replicas x numOfHosts overflows",fieldPath=".replicas"
type WorkerGroupSpec struct {
	// Removes this group's pods while true.
	Suspend *bool `json:"suspend,omitempty"`
	// The group's name, unique in the cluster.
	// +kubebuilder:default=default-group
	// +kubebuilder:validation:MaxLength=63
	// +optional
	GroupName string `json:"groupName"`
	// How many replicas to run, held between minReplicas and maxReplicas.
	// +kubebuilder:default=0
	Replicas *int32 `json:"replicas,omitempty"`
	// The fewest replicas.
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=0
	MinReplicas *int32 `json:"minReplicas"`
	// The most replicas.
	// +kubebuilder:default=2147483647
	// +kubebuilder:validation:Minimum=0
	MaxReplicas *int32 `json:"maxReplicas"`
	// How long a worker of this group may idle before autoscaler v2 removes it.
	// +kubebuilder:validation:Minimum=0
	IdleTimeoutSeconds *int32 `json:"idleTimeoutSeconds,omitempty"`
	// Autoscaler v2 prefers groups of higher priority. Needs Ray 2.56.
	// +kubebuilder:default=0
	Priority *int32 `json:"priority,omitempty"`
	// The resources that a worker offers to Ray, by Ray's names. The default is the container's limits.
	Resources map[string]string `json:"resources,omitempty"`
	// Labels for both the Ray nodes and their pods.
	Labels map[string]string `json:"labels,omitempty"`
	// Flags for ray start, without their dashes.
	// +optional
	RayStartParams map[string]string `json:"rayStartParams"`
	// A worker pod. Its first container runs Ray.
	Template corev1.PodTemplateSpec `json:"template"`
	// Which workers to remove.
	// +optional
	ScaleStrategy ScaleStrategy `json:"scaleStrategy"`
	// The pods in one replica. They are created and replaced together.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	NumOfHosts int32 `json:"numOfHosts,omitempty"`
	// How long a worker that is deleted or evicted may take to finish its tasks. It gets no new ones
	// meanwhile. Like the template, this reaches only new pods.
	// +kubebuilder:validation:Minimum=0
	DrainTimeoutSeconds *int32 `json:"drainTimeoutSeconds,omitempty"`
	// A PodDisruptionBudget for this group's pods.
	DisruptionBudget *DisruptionBudget `json:"disruptionBudget,omitempty"`
}

// ScaleStrategy picks the workers that a scale-down removes.
type ScaleStrategy struct {
	// Pods of this group to delete. Unless replicas is lowered too, they are replaced.
	WorkersToDelete []string `json:"workersToDelete,omitempty"`
}
