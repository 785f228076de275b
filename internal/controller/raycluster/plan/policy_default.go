package plan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// defaultPolicies returns the NetworkPolicy, if any, that closes what a cluster's token leaves open.
func defaultPolicies(cluster *rayv1.RayCluster, seen *snapshot, options manifest.Options) []wantedChild {
	switch {
	case mayIgnoreToken(cluster, seen, options):
		if policy := manifest.ControlPolicy(cluster, seen.policies, options); policy != nil {
			return []wantedChild{{object: policy, essential: rayspec.RayBelow(&cluster.Spec, 2, 52)}}
		}
	case rayspec.ClosedFromStart(cluster) && rayspec.ServesRayService(cluster):
		if policy := manifest.ReplicaPolicy(cluster, seen.policies, options); policy != nil {
			return []wantedChild{{object: policy}}
		}
	}
	return nil
}

// mayIgnoreToken reports whether a cluster that should have a token may run a Ray that has none. Until
// the head has answered, an earlier head's answer stands in, or else rayVersion.
func mayIgnoreToken(cluster *rayv1.RayCluster, seen *snapshot, options manifest.Options) bool {
	spec, fromStart := &cluster.Spec, rayspec.ClosedFromStart(cluster)
	if !fromStart && (spec.AuthOptions == nil || spec.AuthOptions.Mode != rayv1.AuthModeToken) {
		return false
	}
	switch access := headAccess(cluster, seen); {
	case access != rayquery.AccessUnknown:
		return access == rayquery.AccessOpen && asksForToken(seen.pods.head())
	case hasPolicy(cluster, seen, manifest.ControlPolicyName(cluster)):
		return true
	case !fromStart || hasPolicy(cluster, seen, manifest.ReplicaPolicyName(cluster)):
		return false
	case options.CallsThroughAPIServer: // The policy might keep out the very call that would lift it.
		return rayspec.RayBelow(spec, 2, 52)
	}
	return !rayspec.RayAtLeast(spec, 2, 52)
}

func hasPolicy(cluster *rayv1.RayCluster, seen *snapshot, name string) bool {
	policy := seen.children[childKey{"NetworkPolicy", name}]
	return policy != nil && metav1.IsControlledBy(policy, cluster)
}
