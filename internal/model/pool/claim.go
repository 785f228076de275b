// Package pool has the rules of a RayClusterPool that its controller, the RayJob's and the users' tools share.
package pool

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// Of names the pool that made a cluster, if any. A claimed cluster keeps that mark.
func Of(cluster metav1.Object) string { return cluster.GetLabels()[rayv1.LabelPool] }

// Unclaimed reports whether a cluster is part of a pool's stock.
func Unclaimed(cluster metav1.Object) bool {
	return Of(cluster) != "" && cluster.GetLabels()[rayv1.LabelOriginatedKind] != rayv1.KindRayJob
}

// Owner returns what a cluster belongs to, or nil. That is its controller, or else the RayJob that has claimed it.
func Owner(cluster metav1.Object) *metav1.OwnerReference {
	if controller := metav1.GetControllerOf(cluster); controller != nil || Of(cluster) == "" {
		return controller
	}
	for _, owner := range cluster.GetOwnerReferences() {
		if owner.Kind == rayv1.KindRayJob {
			return &owner
		}
	}
	return nil
}

// BelongsTo is metav1.IsControlledBy for a cluster, which may be a claimed one.
func BelongsTo(cluster, owner metav1.Object) bool {
	reference := Owner(cluster)
	return reference != nil && reference.UID == owner.GetUID()
}
