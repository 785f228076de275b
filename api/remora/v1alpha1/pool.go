package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// KindPool is the kind of a RayClusterPool.
const KindPool = "RayClusterPool"

// AnnotationPoolTemplate holds, on a pool's cluster, a hash of the template that it was made from.
const AnnotationPoolTemplate = "remora.ray.io/pool-template"

// Reasons of a RayClusterPool's conditions and events. One whose cluster is stalled has that cluster's reason.
const (
	ReasonInvalidPoolSpec = "InvalidRayClusterPoolSpec"
	// ReasonStocked means that the pool has all the warm clusters that it wants and its limit allows.
	ReasonStocked = "Stocked"
	// ReasonIdle means that it has let its warm clusters go, and is ready all the same.
	ReasonIdle = "Idle"
	// ReasonFull means that jobs hold all the clusters that its limit allows. It is ready all the same.
	ReasonFull             = "Full"
	ReasonClustersStarting = "ClustersStarting"
)

// RayClusterPool is a template for jobs' clusters, a stock of them that is kept ready, and a queue for them.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=all,shortName=raypool
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="wanted",type=integer,JSONPath=".spec.warm"
// +kubebuilder:printcolumn:name="warm",type=integer,JSONPath=".status.warm"
// +kubebuilder:printcolumn:name="starting",type=integer,JSONPath=".status.starting"
// +kubebuilder:printcolumn:name="claimed",type=integer,JSONPath=".status.claimed"
// +kubebuilder:printcolumn:name="limit",type=integer,JSONPath=".spec.maxClusters"
// +kubebuilder:printcolumn:name="waiting",type=integer,JSONPath=".status.waiting"
// +kubebuilder:printcolumn:name="age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="cause",type=string,JSONPath=".status.cause"
type RayClusterPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The pool that is wanted.
	Spec RayClusterPoolSpec `json:"spec"`
	// The pool as last seen.
	Status RayClusterPoolStatus `json:"status,omitzero"`
}

// RayClusterPoolList is a list of RayClusterPools.
//
// +kubebuilder:object:root=true
type RayClusterPoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RayClusterPool `json:"items"`
}

// RayClusterPoolSpec describes a pool's clusters, and how many it has.
type RayClusterPoolSpec struct {
	// What each cluster is made from. An edit replaces the clusters that no job has claimed.
	Template ClusterTemplate `json:"template"`
	// How many ready clusters to keep for the next jobs. With 0, a cluster starts only for a job that waits.
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	// +optional
	Warm int32 `json:"warm"`
	// The most clusters that may exist, claimed or not. Further jobs wait. The default is no limit.
	// +kubebuilder:validation:Minimum=0
	MaxClusters *int32 `json:"maxClusters,omitempty"`
	// Lets the warm clusters go once no job has used the pool for this many seconds. The default is never.
	// +kubebuilder:validation:Minimum=1
	IdleTimeoutSeconds *int32 `json:"idleTimeoutSeconds,omitempty"`
}

// ClusterTemplate describes a RayCluster.
type ClusterTemplate struct {
	// Labels and annotations for each cluster.
	Metadata ClusterMetadata `json:"metadata,omitzero"`
	// The spec of each cluster.
	Spec rayv1.RayClusterSpec `json:"spec"`
}

// ClusterMetadata is what a pool puts on its clusters.
type ClusterMetadata struct {
	// Labels for each cluster, such as the name of a queue of Kueue's.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations for each cluster.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// RayClusterPoolStatus is a pool as last seen.
type RayClusterPoolStatus struct {
	// The clusters that are ready, and that no job has claimed.
	// +optional
	Warm int32 `json:"warm"`
	// The clusters that are not ready yet.
	// +optional
	Starting int32 `json:"starting"`
	// The clusters that belong to jobs.
	// +optional
	Claimed int32 `json:"claimed"`
	// The jobs that wait for a cluster.
	// +optional
	Waiting int32 `json:"waiting"`
	// Since when no job has used the pool, and its spec has not changed.
	UnusedSince *metav1.Time `json:"unusedSince,omitempty"`
	// What the pool is waiting for, or why it is stuck.
	Cause string `json:"cause,omitempty"`
	// Ready is true while no cluster has yet to start; Stalled means that the pool needs help.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The generation of the spec that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}
