package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func init() { register(&RayService{}, &RayServiceList{}) }

// FinalizerRayService holds a RayService until its clusters are gone.
const FinalizerRayService = "ray.io/rayservice-finalizer"

// AnnotationInitializingTimeout is how long a RayService may take to first become ready:
// a duration such as 10m, or a number of seconds.
const AnnotationInitializingTimeout = "ray.io/initializing-timeout"

// Annotations that the operator writes on the clusters of a RayService.
const (
	// AnnotationClusterHash is KubeRay's hash of the rayClusterConfig that a cluster was made from.
	AnnotationClusterHash = "ray.io/hash-without-replicas-and-workers-to-delete"
	// AnnotationWorkerGroups is the number of worker groups that this hash covers.
	AnnotationWorkerGroups = "ray.io/num-worker-groups"
	// AnnotationWorkerCounts records the replicas and bounds that a cluster was last given, as
	// "<recipe>:<JSON>", so that an edit of the RayService can be told from an edit of the cluster.
	AnnotationWorkerCounts = "remora.ray.io/worker-counts"
	// AnnotationGivenSuspend is "true" or "false": the value of suspend that a cluster was last given.
	AnnotationGivenSuspend = "remora.ray.io/given-suspend"
	// AnnotationReplaces names the cluster that was active when this one was made.
	AnnotationReplaces = "remora.ray.io/replaces"
)

// RayService runs Ray Serve applications on a cluster of its own, and replaces that cluster
// without dropping requests.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=all
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="service status",type=string,JSONPath=".status.serviceStatus"
// +kubebuilder:printcolumn:name="num serve endpoints",type=string,JSONPath=".status.numServeEndpoints"
// +kubebuilder:printcolumn:name="ready",type=string,JSONPath=".status.conditions[?(@.type==\"Ready\")].status"
// +kubebuilder:printcolumn:name="upgrading",type=string,JSONPath=".status.conditions[?(@.type==\"UpgradeInProgress\")].status"
// +kubebuilder:printcolumn:name="active cluster",type=string,JSONPath=".status.activeServiceStatus.rayClusterName",priority=1
// +kubebuilder:printcolumn:name="pending cluster",type=string,JSONPath=".status.pendingServiceStatus.rayClusterName",priority=1
// +kubebuilder:printcolumn:name="pending traffic",type=integer,JSONPath=".status.pendingServiceStatus.trafficRoutedPercent",priority=1
// +kubebuilder:printcolumn:name="age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="cause",type=string,JSONPath=".status.cause"
// +kubebuilder:validation:XValidation:rule="oldSelf.hasValue() || (size(self.metadata.name) <= 47 && self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$'))",optionalOldSelf=true,message="metadata.name must be at most 47 lower-case letters, digits and dashes, and start with a letter"
type RayService struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The applications and the cluster that are wanted.
	// +kubebuilder:validation:XValidation:rule="has(self.managedBy) == has(oldSelf.managedBy)",message="managedBy cannot be added or removed",fieldPath=".managedBy"
	Spec RayServiceSpec `json:"spec,omitempty"`
	// The service as last seen.
	Status RayServiceStatuses `json:"status,omitempty"`
	// Written by the operator, to restore fields that a client such as Kueue drops. Leave it as it is.
	Recorded *Recorded `json:"recorded,omitempty"`
}

// RayServiceList is a list of RayServices.
//
// +kubebuilder:object:root=true
type RayServiceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RayService `json:"items"`
}

// RayServiceSpec describes Serve applications and the cluster that runs them.
type RayServiceSpec struct {
	// How long a cluster that has served requests is kept once traffic has left it. The default is 60.
	// +kubebuilder:validation:Minimum=0
	RayClusterDeletionDelaySeconds *int32 `json:"rayClusterDeletionDelaySeconds,omitempty"`
	// Ignored. See upgradeStrategy.progressDeadlineSeconds.
	ServiceUnhealthySecondThreshold *int32 `json:"serviceUnhealthySecondThreshold,omitempty"`
	// Ignored. See upgradeStrategy.progressDeadlineSeconds.
	DeploymentUnhealthySecondThreshold *int32 `json:"deploymentUnhealthySecondThreshold,omitempty"`
	// A base for the Service that clients call. The operator sets its selector.
	ServeService *corev1.Service `json:"serveService,omitempty"`
	// How a new version replaces the running one.
	UpgradeStrategy *RayServiceUpgradeStrategy `json:"upgradeStrategy,omitempty"`
	// The controller that runs this service. It cannot change.
	// +kubebuilder:validation:Enum="ray.io/kuberay-operator";"kueue.x-k8s.io/multikueue"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="managedBy cannot change"
	ManagedBy *string `json:"managedBy,omitempty"`
	// Ray Serve's config, as YAML. A change to it alone goes where upgradeStrategy.serveConfigUpdate says.
	ServeConfigV2 string `json:"serveConfigV2,omitempty"`
	// The cluster. Counts, budgets, suspend and appended groups change in place; other changes need a new cluster.
	// +kubebuilder:validation:XValidation:rule="!has(self.idleShutdown)",message="not in a RayService",fieldPath=".idleShutdown"
	RayClusterSpec RayClusterSpec `json:"rayClusterConfig"`
	// Keeps requests away from the head, so that only workers receive them.
	ExcludeHeadPodFromServeSvc bool `json:"excludeHeadPodFromServeSvc,omitempty"`
	// Removes the clusters, Services and routes while true. Resuming starts a new cluster.
	Suspend bool `json:"suspend,omitempty"`
}

// RayServiceUpgradeType is a way to replace a service's cluster.
//
// +kubebuilder:validation:Enum=NewCluster;NewClusterWithIncrementalUpgrade;None
type RayServiceUpgradeType string

// The ways to replace a service's cluster.
const (
	RayServiceNewCluster  RayServiceUpgradeType = "NewCluster"
	RayServiceIncremental RayServiceUpgradeType = "NewClusterWithIncrementalUpgrade"
	RayServiceUpgradeNone RayServiceUpgradeType = "None"
)

// ServeConfigUpdate is where an edit of a Serve config is tried.
//
// +kubebuilder:validation:Enum=InPlace;NewCluster
type ServeConfigUpdate string

// The places where an edit of a Serve config is tried.
const (
	ServeConfigInPlace    ServeConfigUpdate = "InPlace"
	ServeConfigNewCluster ServeConfigUpdate = "NewCluster"
)

// RayServiceUpgradeStrategy says how a new version replaces the running one.
//
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'NewClusterWithIncrementalUpgrade' || !has(self.clusterUpgradeOptions) || self.clusterUpgradeOptions.maxSurgePercent <= 100",message="must be at most 100",fieldPath=".clusterUpgradeOptions.maxSurgePercent"
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'NewClusterWithIncrementalUpgrade' || !has(self.clusterUpgradeOptions) || (self.clusterUpgradeOptions.stepSizePercent >= 1 && self.clusterUpgradeOptions.stepSizePercent <= self.clusterUpgradeOptions.maxSurgePercent)",message="must be at least 1, and must not be above maxSurgePercent",fieldPath=".clusterUpgradeOptions.stepSizePercent"
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'NewClusterWithIncrementalUpgrade' || !has(self.clusterUpgradeOptions) || self.clusterUpgradeOptions.intervalSeconds >= 1",message="must be at least 1",fieldPath=".clusterUpgradeOptions.intervalSeconds"
type RayServiceUpgradeStrategy struct {
	// NewCluster, the default, switches all traffic once a second cluster is healthy.
	// NewClusterWithIncrementalUpgrade moves it in steps through a Gateway. None keeps the cluster.
	Type *RayServiceUpgradeType `json:"type,omitempty"`
	// The steps of an incremental upgrade.
	ClusterUpgradeOptions *ClusterUpgradeOptions `json:"clusterUpgradeOptions,omitempty"`
	// InPlace, the default, sends an edit of serveConfigV2 to the running cluster. NewCluster upgrades
	// to a new cluster for it, so that a broken config costs no request.
	ServeConfigUpdate ServeConfigUpdate `json:"serveConfigUpdate,omitempty"`
	// Undoes a new cluster or Serve config that fails, until the spec changes. The default is true.
	AutoRollback *bool `json:"autoRollback,omitempty"`
	// Also undoes one that is not healthy within this time. Unset, a slow one may take as long as it needs.
	// +kubebuilder:validation:Minimum=1
	ProgressDeadlineSeconds *int32 `json:"progressDeadlineSeconds,omitempty"`
	// Holds an upgrade: the new cluster starts and can be tried, but no more traffic moves to it.
	Paused bool `json:"paused,omitempty"`
}

// ClusterUpgradeOptions sets the steps of an incremental upgrade.
type ClusterUpgradeOptions struct {
	// How much capacity the new cluster gains before the old one gives as much up.
	// +kubebuilder:default=100
	MaxSurgePercent *int32 `json:"maxSurgePercent,omitempty"`
	// How much traffic moves in one step.
	StepSizePercent *int32 `json:"stepSizePercent"`
	// The least time between two steps of traffic.
	IntervalSeconds *int32 `json:"intervalSeconds"`
	// The class of the Gateway that clients call.
	GatewayClassName string `json:"gatewayClassName"`
}
