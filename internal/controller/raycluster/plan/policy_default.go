package plan

import (
	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// rayIgnoresToken reports whether spec.rayVersion names a Ray that is too old for tokens.
func (in *inputs) rayIgnoresToken() bool { return rayspec.RayBelow(&in.cluster.Spec, 2, 52) }

// defaultPolicy returns the NetworkPolicy, if any, that closes what the cluster's token leaves open.
func (in *inputs) defaultPolicy() []wantedChild {
	others, options := in.snapshot.NetworkPolicies, in.settings.Manifest
	if in.wantsControlPolicy() {
		return want(need{essential: in.rayIgnoresToken()}, manifest.ControlPolicy(in.cluster, others, options))
	}
	if in.wantsReplicaPolicy() {
		return want(optional, manifest.ReplicaPolicy(in.cluster, others, options))
	}
	return nil
}

// wantsControlPolicy reports whether a cluster that should have a token may run a Ray that ignores it.
// Until the head has answered, an earlier head's answer stands in, or else rayVersion.
func (in *inputs) wantsControlPolicy() bool {
	spec, fromStart := &in.cluster.Spec, rayspec.ClosedFromStart(in.cluster)
	if !fromStart && (spec.AuthOptions == nil || spec.AuthOptions.Mode != rayv1.AuthModeToken) {
		return false
	}
	switch access := in.headAccess(); {
	case access != rayquery.AccessUnknown:
		return access == rayquery.AccessOpen && usesToken(in.pods.head)
	case in.hasControlPolicy():
		return true
	case !fromStart || in.owns(childKey{"NetworkPolicy", manifest.ReplicaPolicyName(in.cluster)}):
		return false
	case in.settings.Manifest.CallsThroughAPIServer: // The policy might keep out the very call that would lift it.
		return in.rayIgnoresToken()
	}
	return !rayspec.RayAtLeast(spec, 2, 52)
}

func (in *inputs) wantsReplicaPolicy() bool {
	return rayspec.ClosedFromStart(in.cluster) && rayspec.ServesRayService(in.cluster)
}

func (in *inputs) hasControlPolicy() bool {
	return in.owns(childKey{"NetworkPolicy", manifest.ControlPolicyName(in.cluster)})
}
