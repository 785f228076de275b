// Package pool has the rules of a RayClusterPool that its controller, the RayJob's and the users' tools share.
package pool

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/rayspec"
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

// claimedAnnotations are those of a job that its cluster takes on. Most others would shape pods, which exist already.
var claimedAnnotations = []string{
	history.AnnotationRecord, rayv1.AnnotationOutputs, rayv1.AnnotationSubmittedBy,
	rayv1.AnnotationPackages, rayv1.AnnotationRuntimeEnvSecret, rayv1.AnnotationEnvSecrets,
}

// Claimed returns a copy of a pool's cluster that belongs to a job.
func Claimed(cluster *rayv1.RayCluster, job *rayv1.RayJob) *rayv1.RayCluster {
	claimed, owner := cluster.DeepCopy(), metav1.NewControllerRef(job, rayv1.GroupVersion.WithKind(rayv1.KindRayJob))
	// Kueue skips a job with a clusterSelector, yet suspends a cluster that such a job controls. Without a
	// controller, the cluster keeps the quota that it was admitted with.
	if rayspec.Queued(cluster, &cluster.Spec) || job.Labels[rayv1.LabelKueueQueue] != "" {
		owner.Controller = nil
	}
	claimed.OwnerReferences = []metav1.OwnerReference{*owner}
	claimed.Labels[rayv1.LabelOriginatedKind], claimed.Labels[rayv1.LabelOriginatedName] = rayv1.KindRayJob, job.Name
	claimed.Labels[rayv1.LabelSubmissionMode] = string(job.Spec.Mode())
	for _, key := range claimedAnnotations {
		if value, set := job.Annotations[key]; set {
			metav1.SetMetaDataAnnotation(&claimed.ObjectMeta, key, value)
		}
	}
	if !history.Recorded(cluster.Annotations) { // Either of the two may forbid it.
		claimed.Annotations[history.AnnotationRecord] = "false"
	}
	return claimed
}
