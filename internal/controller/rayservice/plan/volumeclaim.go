package plan

import (
	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// This file keeps two heads off one volume claim. Unlike the wait for a quota, this one has no timeout:
// a head on a node that is only cut off still writes.

// sharedClaim names the claim on which both a slot's cluster and another keep their state, if any. For a
// slot without a cluster it goes by the spec.
func (in *inputs) sharedClaim(s slot, other *Cluster) string {
	spec := &in.service.Spec.RayClusterSpec
	if s.cluster != nil {
		spec = &s.cluster.Spec
	}
	if claim := manifest.GivenGcsClaim(spec); claim == manifest.GivenGcsClaim(&other.Spec) {
		return claim
	}
	return ""
}

// headOnClaim returns a head of another cluster that may still write to a slot's claim, or nil.
func (in *inputs) headOnClaim(s slot, other *Cluster) *corev1.Pod {
	if in.sharedClaim(s, other) == "" {
		return nil
	}
	return first(other.Pods, func(pod *corev1.Pod) bool { return raypod.IsHead(pod) && !raypod.Finished(pod) })
}

// mustStopBeforeDeletion reports a cluster whose head is on its successor's claim. Nothing could wait
// for the head of a deleted cluster.
func (in *inputs) mustStopBeforeDeletion(cluster *Cluster, successor slot) bool {
	return cluster.DeletionTimestamp == nil && !in.leftToKueue(cluster) && in.headOnClaim(successor, cluster) != nil
}

// claimBlocker tells what a user has to do if another cluster will not let go of a slot's claim.
func (in *inputs) claimBlocker(s slot, other *Cluster) *raystatus.Blocker {
	switch claim, head := in.sharedClaim(s, other), in.headOnClaim(s, other); {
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
