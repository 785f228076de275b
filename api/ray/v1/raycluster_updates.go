package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// RayClusterUpgradeType is a way to treat outdated pods.
//
// +kubebuilder:validation:Enum=Recreate;RollingUpdate;None
type RayClusterUpgradeType string

// The ways to treat outdated pods.
const (
	RayClusterRecreate      RayClusterUpgradeType = "Recreate"
	RayClusterRollingUpdate RayClusterUpgradeType = "RollingUpdate"
	RayClusterUpgradeNone   RayClusterUpgradeType = "None"
)

// RayClusterUpgradeStrategy says what happens to running pods when their template changes.
//
// +kubebuilder:validation:XValidation:rule="!has(self.rollingUpdate) || (has(self.type) && self.type == 'RollingUpdate')",message="only with type RollingUpdate",fieldPath=".rollingUpdate"
type RayClusterUpgradeStrategy struct {
	// Recreate replaces all pods at once. RollingUpdate replaces outdated workers a few at a time,
	// and never the head. None, the default, leaves running pods as they are.
	Type *RayClusterUpgradeType `json:"type,omitempty"`
	// The pace of a rolling update, for each group.
	RollingUpdate *RollingUpdate `json:"rollingUpdate,omitempty"`
}

// RollingUpdate bounds a group's replicas while its workers are replaced.
//
// +kubebuilder:validation:XValidation:rule="!has(self.maxSurge) || !has(self.maxUnavailable) || !(string(self.maxSurge) in ['0', '0%'] && string(self.maxUnavailable) in ['0', '0%'])",message="must not be 0 when maxSurge is 0",fieldPath=".maxUnavailable"
type RollingUpdate struct {
	// How many replicas may exist above the wanted number. Without the autoscaler, that includes
	// draining ones. A percentage is rounded up. The default is 25%.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]{1,4}%$`
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`
	// How many of the wanted replicas may be unready. A percentage is rounded down. The default is 25%.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[0-9]{1,2})%$`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// DisruptionBudget limits how many of a group's pods may be evicted at once.
//
// +kubebuilder:validation:XValidation:rule="has(self.minAvailable) != has(self.maxUnavailable)",message="set either minAvailable or maxUnavailable"
type DisruptionBudget struct {
	// How many pods must stay ready. A percentage is of the wanted pods, rounded up.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[0-9]{1,2})%$`
	MinAvailable *intstr.IntOrString `json:"minAvailable,omitempty"`
	// How many of the wanted pods may be unready. A percentage is rounded up.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[0-9]{1,2})%$`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// IdleAction is what becomes of an idle cluster.
//
// +kubebuilder:validation:Enum=Suspend;Delete
type IdleAction string

// What can become of an idle cluster.
const (
	IdleSuspend IdleAction = "Suspend"
	IdleDelete  IdleAction = "Delete"
)

// IdleShutdown ends a cluster that has no job, driver, client, task, actor or Serve application.
type IdleShutdown struct {
	// How long the cluster must have been idle.
	// +kubebuilder:validation:Minimum=1
	AfterSeconds int32 `json:"afterSeconds"`
	// Suspend, the default, sets spec.suspend. Delete deletes the RayCluster.
	Action IdleAction `json:"action,omitempty"`
}

// IdleStatus is the clock of an idle cluster.
type IdleStatus struct {
	// When the cluster was first seen idle.
	Since metav1.Time `json:"since"`
	// When it is shut down, unless work arrives.
	ShutdownTime metav1.Time `json:"shutdownTime"`
	// Sums up the work that Ray had done by then. If it changes, the clock starts again.
	History string `json:"history,omitempty"`
}

// Condition types of a RayCluster that tell of its updates and of its use.
const (
	// ConditionUpToDate is false while a pod differs from the spec, and its message says what to do.
	// It is present when true only under RollingUpdate.
	ConditionUpToDate = "UpToDate"
	// ConditionIdle is present with spec.idleShutdown, and true while nothing uses the cluster.
	ConditionIdle = "Idle"
)

// Reasons of ConditionUpToDate. Under Recreate it has ReasonRecreatingPods.
const (
	ReasonAllPodsUpToDate = "AllPodsUpToDate"
	// ReasonPodsOutdated says that nothing will replace the outdated pods.
	ReasonPodsOutdated   = "PodsOutdated"
	ReasonRollingUpdate  = "RollingUpdate"
	ReasonRolloutStalled = "RolloutStalled"
	// ReasonNeedsNewHead says that new workers could not join the running head, so none is rolled.
	ReasonNeedsNewHead = "NeedsNewHead"
	// ReasonHeadOutdated says that the workers are up to date, and the head is left to the user.
	ReasonHeadOutdated = "HeadOutdated"
)

// Reasons of ConditionIdle.
const (
	ReasonNoActivity = "NoActivity"
	ReasonInUse      = "InUse"
	// ReasonActivityUnknown says that Ray is not up or does not answer, which never counts as idle.
	ReasonActivityUnknown = "ActivityUnknown"
	// ReasonIdleShutdown stays for as long as the cluster is suspended for having been idle.
	ReasonIdleShutdown = "IdleShutdown"
)
