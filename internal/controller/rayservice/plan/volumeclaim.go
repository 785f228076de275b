package plan

import (
	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// This file keeps two heads off the PersistentVolumeClaim that holds a GCS's state. Unlike the wait for
// a quota, this one has no timeout: a head on a node that is only cut off still writes.

// sharedClaim names the claim on which both a member's cluster and another keep their state, if any. For a
// member without a cluster it goes by the spec.
func (in *inputs) sharedClaim(m member, other *Cluster) string {
	spec := &in.service.Spec.RayClusterSpec
	if m.cluster != nil {
		spec = &m.cluster.Spec
	}
	if claim := manifest.GivenGcsClaim(spec); claim == manifest.GivenGcsClaim(&other.Spec) {
		return claim
	}
	return ""
}

// headOnClaim returns a head of another cluster that may still write to a member's claim, or nil.
func (in *inputs) headOnClaim(m member, other *Cluster) *corev1.Pod {
	if in.sharedClaim(m, other) == "" {
		return nil
	}
	return first(other.Pods, func(pod *corev1.Pod) bool { return raypod.IsHead(pod) && !raypod.Finished(pod) })
}

// mustStopBeforeDeletion reports a cluster whose head is on its successor's claim. Nothing could wait
// for the head of a deleted cluster.
func (in *inputs) mustStopBeforeDeletion(cluster *Cluster, successor member) bool {
	return cluster.DeletionTimestamp == nil && !in.leftToKueue(cluster) && in.headOnClaim(successor, cluster) != nil
}

// claimBlocker tells what a user has to do if another cluster will not let go of a member's claim.
func (in *inputs) claimBlocker(m member, other *Cluster) *raystatus.Blocker {
	switch claim, head := in.sharedClaim(m, other), in.headOnClaim(m, other); {
	case claim != "" && in.leftToKueue(other):
		return raystatus.Stalled(rayv1.ReasonClusterStalled,
			"RayCluster %s has the volume claim %s, and Kueue would undo its suspension; "+
				"remove storage.claimName, or accept an outage and run: "+
				"kubectl delete raycluster %[1]s --namespace %[3]s --cascade=foreground",
			other.Name, claim, other.Namespace)
	case head != nil && raypod.Abandoned(head, in.now):
		return raystatus.Stalled(rayv1.ReasonClusterStalled,
			"the head of RayCluster %s may still write to the volume claim %s; %s",
			other.Name, claim, raypod.ForceAdvice(head))
	}
	return nil
}
