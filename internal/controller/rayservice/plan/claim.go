package plan

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// This file keeps two heads off one volume claim. Unlike the wait for a quota, this one has no bound:
// a head on a node that is only cut off still writes.

// sharedClaim names the claim on which both another cluster and a member keep their state, if any.
// The spec stands for a member that is nil or has no cluster.
func (p *pass) sharedClaim(m *member, other *Cluster) string {
	spec := &p.service.Spec.RayClusterSpec
	if m != nil && m.cluster != nil {
		spec = &m.cluster.Spec
	}
	if claim := manifest.GivenGcsClaim(spec); claim == manifest.GivenGcsClaim(&other.Spec) {
		return claim
	}
	return ""
}

// headOnClaim returns a head of another cluster that may still write to a member's claim, or nil.
func (p *pass) headOnClaim(m *member, other *Cluster) *corev1.Pod {
	if p.sharedClaim(m, other) == "" {
		return nil
	}
	for _, pod := range other.Pods {
		if raypod.IsHead(pod) && !raypod.Finished(pod) {
			return pod
		}
	}
	return nil
}

// outlastsItsHead reports a cluster that is to be suspended before it is deleted, as nothing could
// wait for the head of a deleted one.
func (p *pass) outlastsItsHead(m *member, cluster *Cluster) bool {
	return cluster.DeletionTimestamp == nil && !p.leftToKueue(cluster) && p.headOnClaim(m, cluster) != nil
}

// claimObstacle tells what a user has to do if another cluster will not let go of a member's claim.
func (p *pass) claimObstacle(m *member, other *Cluster) obstacle {
	claim, head := p.sharedClaim(m, other), p.headOnClaim(m, other)
	switch {
	case claim != "" && p.leftToKueue(other):
		return obstacle{rayv1.ReasonClusterStalled, fmt.Sprintf("RayCluster %s has the volume claim %s, and Kueue would undo its suspension; "+
			"remove storage.claimName, or accept an outage and run: kubectl delete raycluster %[1]s --namespace %[3]s --cascade=foreground",
			other.Name, claim, other.Namespace)}
	case head != nil && head.DeletionTimestamp != nil && p.reached(raypod.AbandonedAt(head)):
		return obstacle{rayv1.ReasonClusterStalled, fmt.Sprintf("the head of RayCluster %s may still write to the volume claim %s; %s",
			other.Name, claim, raypod.ForceAdvice(head))}
	}
	return obstacle{}
}
