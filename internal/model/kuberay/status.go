// Package kuberay interprets what KubeRay has left on an object.
package kuberay

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// OverwrittenState works out where a job was when KubeRay replaced its state with ValidationFailed.
func OverwrittenState(status *rayv1.RayJobStatus) rayv1.JobDeploymentStatus {
	switch {
	case status.EndTime != nil && status.JobStatus.Terminal() && status.JobStatus != rayv1.JobStatusFailed:
		return rayv1.JobDeploymentStatusComplete
	case status.EndTime != nil:
		return rayv1.JobDeploymentStatusFailed
	case status.DashboardURL != "" && status.JobID != "":
		return rayv1.JobDeploymentStatusRunning
	default:
		return rayv1.JobDeploymentStatusInitializing
	}
}

// ClusterOrigin returns the spec from which a RayService's cluster is to be hashed again, or nil if
// its hash follows today's recipe. upgrades says that the service's spec is valid, and that an edit
// of it gets a new cluster.
func ClusterOrigin(service *rayv1.RayService, cluster *rayv1.RayCluster, upgrades bool) *rayv1.RayClusterSpec {
	sameRecipe := cluster.Annotations[rayv1.AnnotationKubeRayVersion] == rayv1.KubeRayVersion
	if sameRecipe && cluster.Annotations[rayv1.AnnotationClusterHash] != "" {
		return nil
	}
	status, wanted := &service.Status, &service.Spec.RayClusterSpec
	newest := cmp.Or(status.PendingServiceStatus.RayClusterName, status.ActiveServiceStatus.RayClusterName)
	rollingBack := meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionRolledBack) ||
		meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionRollbackInProgress)
	// The live spec may hold Kueue's or a user's edits. If the earlier operator has seen the
	// RayService's spec and built nothing newer, the cluster was made from that spec.
	observed := service.Generation == status.ObservedGeneration
	if upgrades && cluster.Name == newest && observed && !rollingBack && rayspec.SameImages(&cluster.Spec, wanted) {
		return wanted
	}
	return &cluster.Spec
}

// WrittenByRemora reports whether a status with these conditions is this operator's. Those of all four
// kinds have Ready and Stalled. KubeRay never writes Stalled, but an unreadable object gets it alone.
func WrittenByRemora(conditions []metav1.Condition) bool {
	return meta.FindStatusCondition(conditions, rayv1.ConditionStalled) != nil &&
		meta.FindStatusCondition(conditions, rayv1.ConditionReady) != nil
}

// RecordedAuth returns the authentication that a cluster's pods last had by its status, or "" if it has
// never had a pod. KubeRay does not record that, so its clusters count as having run as their spec says.
func RecordedAuth(cluster *rayv1.RayCluster) rayv1.AuthMode {
	switch options := cluster.Spec.AuthOptions; {
	case cluster.Status.LastUpdateTime == nil || WrittenByRemora(cluster.Status.Conditions):
		return cluster.Status.AuthMode
	case options != nil && options.Mode == rayv1.AuthModeToken:
		return rayv1.AuthModeToken
	}
	return rayv1.AuthModeDisabled
}
