package v1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ClusterState is the last milestone that a cluster reached. Kueue reads it.
type ClusterState string

// The milestones of a cluster.
const (
	ClusterStateReady     ClusterState = "ready"
	ClusterStateSuspended ClusterState = "suspended"
)

// Condition types of a RayCluster, beside Ready and Stalled.
const (
	// ConditionHeadPodReady follows the head pod's readiness.
	ConditionHeadPodReady = "HeadPodReady"
	// ConditionProvisioned turns true when all pods are first ready, and stays so until a suspension.
	ConditionProvisioned = "RayClusterProvisioned"
	// ConditionClusterSuspending is true while a suspension removes pods.
	ConditionClusterSuspending = "RayClusterSuspending"
	// ConditionClusterSuspended is true once they are gone.
	ConditionClusterSuspended = "RayClusterSuspended"
	// ConditionReplicaFailure is present while the API server refuses to create or delete pods.
	ConditionReplicaFailure = "ReplicaFailure"
	// ConditionAutoscalerReady is present with autoscaling, and true while its container runs.
	ConditionAutoscalerReady = "AutoscalerReady"
	// ConditionClosed says whether the head refuses a caller without a token, by the head's own answer.
	ConditionClosed = "Closed"
	// ConditionCertificateFallback is true once a pod could not pull the image that issues
	// certificates. The cluster's pods then use openssl in the Ray image.
	ConditionCertificateFallback = "CertificateFallback"
	// ConditionRedisKeysClaimed is present while no cluster of another namespace may start on the keys
	// in Redis that its message names.
	ConditionRedisKeysClaimed = "RedisKeysClaimed"
)

// Reasons of a RayCluster's conditions. A blocked pod gives the scheduler's or kubelet's own reason.
const (
	ReasonHeadPodNotFound        = "HeadPodNotFound"
	ReasonHeadPodRunningAndReady = "HeadPodRunningAndReady"
	ReasonUnknown                = "Unknown"
	ReasonPodsProvisioning       = "RayClusterPodsProvisioning"
	ReasonPodsReadyFirstTime     = "AllPodRunningAndReadyFirstTime"
	ReasonFailedCreateHeadPod    = "FailedCreateHeadPod"
	ReasonFailedDeleteHeadPod    = "FailedDeleteHeadPod"
	ReasonFailedCreateWorkerPod  = "FailedCreateWorkerPod"
	ReasonFailedDeleteWorkerPod  = "FailedDeleteWorkerPod"
	ReasonFailedDeleteAllPods    = "FailedDeleteAllPods"
	ReasonInvalidClusterMetadata = "InvalidRayClusterMetadata"
	ReasonInvalidClusterSpec     = "InvalidRayClusterSpec"
	ReasonServiceAccountNotFound = "AutoscalerServiceAccountNotFound"

	ReasonAllPodsReady      = "AllPodsReady"
	ReasonPodsNotReady      = "PodsNotReady"
	ReasonPodsFailing       = "PodsFailing"
	ReasonHeadLost          = "HeadLost"
	ReasonRecreatingPods    = "RecreatingPods"
	ReasonNothingBlocks     = "NothingBlocks"
	ReasonAutoscalerRunning = "AutoscalerRunning"
	ReasonClearingRedis     = "ClearingRedis"
	ReasonRedisKeysInUse    = "RedisKeysInUse"
	ReasonHeadTerminating   = "HeadPodTerminating"
	ReasonAdoptingPods      = "AdoptingPods"
	ReasonAwaitingQueue     = "AwaitingQueue"
	ReasonReleasingClaim    = "ReleasingClaim"
)

// Reasons of the condition Closed: one for true, three for false, and one for unknown.
const (
	ReasonTokenRequired       = "TokenRequired"
	ReasonAuthDisabled        = "AuthDisabled"
	ReasonStartedWithoutToken = "StartedWithoutToken"
	ReasonRayTooOld           = "RayTooOld"
	ReasonNoAnswer            = "NoAnswer"
)

// RayClusterStatus is a cluster as last seen.
type RayClusterStatus struct {
	// The last milestone reached: ready or suspended. It stays ready when pods are lost later;
	// the Ready condition is live.
	State ClusterState `json:"state,omitempty"`
	// Unused, and kept for older readers. See cause.
	Reason string `json:"reason,omitempty"`
	// The first thing that keeps the cluster from being ready, or its rolling update from going on.
	Cause string `json:"cause,omitempty"`
	// Things in the spec that work, but probably not as meant.
	Warnings []string `json:"warnings,omitempty"`
	// The CPUs that the wanted pods ask for.
	DesiredCPU resource.Quantity `json:"desiredCPU,omitempty"`
	// The memory that the wanted pods ask for.
	DesiredMemory resource.Quantity `json:"desiredMemory,omitempty"`
	// The GPUs that the wanted pods ask for.
	DesiredGPU resource.Quantity `json:"desiredGPU,omitempty"`
	// The TPUs that the wanted pods ask for.
	DesiredTPU resource.Quantity `json:"desiredTPU,omitempty"`
	// When this status last changed.
	// +nullable
	LastUpdateTime *metav1.Time `json:"lastUpdateTime,omitempty"`
	// When each state was last entered.
	StateTransitionTimes map[ClusterState]*metav1.Time `json:"stateTransitionTimes,omitempty"`
	// The head Service's ports by name: the node port if there is one, else the target port.
	Endpoints map[string]string `json:"endpoints,omitempty"`
	// Where the head is.
	Head HeadInfo `json:"head,omitempty"`
	// The authentication that the pods were started with.
	AuthMode AuthMode `json:"authMode,omitempty"`
	// The Secret with the token that the cluster got for lack of authOptions.
	DefaultTokenSecret string `json:"defaultTokenSecret,omitempty"`
	// Whether the cluster was new with a token from authOptions, and so gets the default NetworkPolicies.
	DefaultPolicies bool `json:"defaultPolicies,omitempty"`
	// The prefix in Redis that a restored head brought along. It is used unless the spec names one.
	StorageNamespace string `json:"storageNamespace,omitempty"`
	// Ready and Stalled are live. RayClusterProvisioned records that all pods were ready once.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The worker pods that are ready.
	ReadyWorkerReplicas int32 `json:"readyWorkerReplicas,omitempty"`
	// The worker pods that are running.
	AvailableWorkerReplicas int32 `json:"availableWorkerReplicas,omitempty"`
	// The worker pods that are wanted.
	DesiredWorkerReplicas int32 `json:"desiredWorkerReplicas,omitempty"`
	// The fewest worker pods that the groups allow.
	MinWorkerReplicas int32 `json:"minWorkerReplicas,omitempty"`
	// The most worker pods that the groups allow.
	MaxWorkerReplicas int32 `json:"maxWorkerReplicas,omitempty"`
	// Pod counts for each worker group.
	WorkerGroups []WorkerGroupStatus `json:"workerGroups,omitempty"`
	// The pods, the head included, that were made from an earlier spec. The condition UpToDate says more.
	OutdatedPods int32 `json:"outdatedPods,omitempty"`
	// The groups in a rolling update. Each stays listed until its wanted workers are new and ready.
	RollingGroups []string `json:"rollingGroups,omitempty"`
	// Present while the cluster runs on quota from Kueue.
	Queue *QueueStatus `json:"queue,omitempty"`
	// Present while spec.idleShutdown counts down.
	Idle *IdleStatus `json:"idle,omitempty"`
	// The PodDisruptionBudgets that the cluster has.
	DisruptionBudgets []string `json:"disruptionBudgets,omitempty"`
	// Groups whose pods failed as they started. Their replacement slows down.
	StartFailures []StartFailures `json:"startFailures,omitempty"`
	// Multi-host replicas of which the API server has refused some hosts. They are to be completed.
	IncompleteReplicas []string `json:"incompleteReplicas,omitempty"`
	// The generation of the spec that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// HeadInfo says where the head is.
type HeadInfo struct {
	// The head pod's address.
	PodIP string `json:"podIP,omitempty"`
	// The head Service's address, or the pod's if the Service is headless.
	ServiceIP string `json:"serviceIP,omitempty"`
	// The head pod's name.
	PodName string `json:"podName,omitempty"`
	// The head Service's name.
	ServiceName string `json:"serviceName,omitempty"`
	// The head pod's UID.
	PodUID types.UID `json:"podUID,omitempty"`
	// How often Ray has restarted in that pod.
	RestartCount int32 `json:"restartCount,omitempty"`
	// Whether that pod was made from an earlier spec.
	Outdated bool `json:"outdated,omitempty"`
}

// WorkerGroupStatus counts the pods of one worker group.
type WorkerGroupStatus struct {
	// The group's name.
	GroupName string `json:"groupName"`
	// The pods that are wanted.
	Desired int32 `json:"desired"`
	// The pods that are running.
	Available int32 `json:"available"`
	// The pods that are ready.
	Ready int32 `json:"ready"`
	// The pods that were made from an earlier spec, apart from those that are being deleted.
	Outdated int32 `json:"outdated,omitempty"`
	// The pods that are being deleted, and have drainTimeoutSeconds to finish their tasks.
	Draining int32 `json:"draining,omitempty"`
}

// QueueStatus says which pods Kueue is taken to have admitted.
type QueueStatus struct {
	// The admitted pods of each worker group.
	Admitted map[string]int32 `json:"admitted,omitempty"`
	// When the spec first asked for more than that. Kueue has 30 seconds to suspend the cluster.
	RaisedTime *metav1.Time `json:"raisedTime,omitempty"`
	// The groups that were found running more pods than were admitted, and have not been scaled down since.
	OverQuota []string `json:"overQuota,omitempty"`
}

// StartFailures counts how often in a row a group's pods failed as they started.
type StartFailures struct {
	// The group's name, or headgroup.
	GroupName string `json:"groupName"`
	// The rounds of replacement so far.
	Count int32 `json:"count"`
	// When the last round was.
	LastTime metav1.Time `json:"lastTime"`
}
