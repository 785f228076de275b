package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ServiceStatus is a one-word summary of a RayService.
type ServiceStatus string

// ServiceRunning is the summary of a RayService that is ready. It is empty otherwise.
const ServiceRunning ServiceStatus = "Running"

// Condition types of a RayService, beside Ready and Stalled.
const (
	// ConditionUpgradeInProgress is true from the naming of a second cluster until traffic has left one.
	ConditionUpgradeInProgress = "UpgradeInProgress"
	// ConditionRollbackInProgress is true while an incremental upgrade hands its traffic back.
	ConditionRollbackInProgress = "RollbackInProgress"
	// ConditionRolledBack is present from when a spec has been given up until it is edited.
	ConditionRolledBack = "RolledBack"
	// ConditionEditIgnored is present while a part of the spec has no effect on the running cluster.
	ConditionEditIgnored = "EditIgnored"
	// ConditionAwaitingQuota is present while a ready service asks for more pods than Kueue admitted.
	ConditionAwaitingQuota = "AwaitingQuota"
	// ConditionServiceSuspending is true while a suspension removes the service's children.
	ConditionServiceSuspending = "Suspending"
	// ConditionServiceSuspended is true once they are gone.
	ConditionServiceSuspended = "Suspended"
)

// Reasons of a RayService's conditions that KubeRay defined.
const (
	ReasonServiceInitializing     = "Initializing"
	ReasonInitializingTimeout     = "InitializingTimeout"
	ReasonServiceValidationFailed = "ValidationFailed"
	ReasonNonZeroServeEndpoints   = "NonZeroServeEndpoints"
	ReasonZeroServeEndpoints      = "ZeroServeEndpoints"
	ReasonBothClustersExist       = "BothActivePendingClustersExist"
	ReasonNoPendingCluster        = "NoPendingCluster"
	ReasonNoActiveCluster         = "NoActiveCluster"
	ReasonClusterSpecChanged      = "DesiredClusterSpecChanged"
	ReasonSuspendRequested        = "SuspendRequested"
	ReasonSuspendInProgress       = "SuspendInProgress"
	ReasonSuspendComplete         = "SuspendComplete"
	ReasonServiceResumed          = "RayServiceResumed"
)

// Further reasons of a RayService's conditions.
const (
	ReasonApplicationsNotServing   = "ApplicationsNotServing"
	ReasonGatewayNotReady          = "GatewayNotReady"
	ReasonProgressDeadlineExceeded = "ProgressDeadlineExceeded"
	ReasonDeployFailed             = "DeployFailed"
	ReasonClusterStalled           = "RayClusterStalled"
	ReasonNeedsNewCluster          = "NeedsNewCluster"
	ReasonServiceClusterSuspended  = "RayClusterSuspended"
	ReasonProxyUnreachable         = "ProxyUnreachable"
	ReasonSizeIncreased            = "SizeIncreased"
)

// RayServiceStatuses is a RayService as last seen.
type RayServiceStatuses struct {
	// Ready is true while requests can be served, and Stalled while the spec cannot be met without help.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// When this status last changed.
	LastUpdateTime *metav1.Time `json:"lastUpdateTime,omitempty"`
	// Running while the Ready condition is true, else empty.
	ServiceStatus ServiceStatus `json:"serviceStatus,omitempty"`
	// The first thing that keeps the service from running as its spec asks.
	Cause string `json:"cause,omitempty"`
	// The cluster that serves.
	ActiveServiceStatus RayServiceStatus `json:"activeServiceStatus,omitempty"`
	// The cluster that is being prepared to take over.
	PendingServiceStatus RayServiceStatus `json:"pendingServiceStatus,omitempty"`
	// When the new version will be rolled back, unless it is healthy by then.
	ProgressDeadline *metav1.Time `json:"progressDeadline,omitempty"`
	// The clusters that are no longer needed.
	RetiringClusters []RetiringCluster `json:"retiringClusters,omitempty"`
	// The pods that are ready to receive requests.
	NumServeEndpoints int32 `json:"numServeEndpoints,omitempty"`
	// The generation of the spec that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// A digest of that spec, by which the operator tells an edit from an admission or eviction by Kueue.
	SpecDigest string `json:"specDigest,omitempty"`
}

// RayServiceStatus is one cluster of a RayService.
type RayServiceStatus struct {
	// The Serve applications by name, as Ray reports them.
	Applications map[string]AppStatus `json:"applicationStatuses,omitempty"`
	// In an incremental upgrade, the percentage of its Serve replicas that this cluster runs.
	TargetCapacity *int32 `json:"targetCapacity,omitempty"`
	// In an incremental upgrade, the percentage of requests that go to this cluster.
	TrafficRoutedPercent *int32 `json:"trafficRoutedPercent,omitempty"`
	// When that percentage last changed.
	LastTrafficMigratedTime *metav1.Time `json:"lastTrafficMigratedTime,omitempty"`
	// The RayCluster's name.
	RayClusterName string `json:"rayClusterName,omitempty"`
	// A copy of the RayCluster's status.
	RayClusterStatus RayClusterStatus `json:"rayClusterStatus,omitempty"`
}

// AppStatus is the state of one Serve application.
type AppStatus struct {
	// The application's deployments by name.
	Deployments map[string]ServeDeploymentStatus `json:"serveDeploymentStatuses,omitempty"`
	// Ray's word for the state, such as RUNNING, DEPLOYING or DEPLOY_FAILED.
	Status string `json:"status,omitempty"`
	// Ray's explanation, shortened, and with the config's secrets masked.
	Message string `json:"message,omitempty"`
}

// ServeDeploymentStatus is the state of one deployment of a Serve application.
type ServeDeploymentStatus struct {
	// Ray's word for the state, such as HEALTHY, UPDATING or UNHEALTHY.
	Status string `json:"status,omitempty"`
	// Ray's explanation, shortened, and with the config's secrets masked.
	Message string `json:"message,omitempty"`
}

// RetiringCluster is a cluster that a RayService no longer needs.
type RetiringCluster struct {
	// The RayCluster's name.
	Name string `json:"name"`
	// When it will be deleted. Unset while a Service or route still points at it.
	DeleteAt *metav1.Time `json:"deleteAt,omitempty"`
}
