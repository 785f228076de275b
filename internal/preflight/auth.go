package preflight

import (
	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/manifest"
	"github.com/remora-ray/remora/internal/takeover"
)

// closing says how a new cluster of a spec is closed, and what its callers then need.
func closing(spec *rayv1.RayClusterSpec) string {
	const (
		token  = "a token, which its callers need"
		policy = "a NetworkPolicy, which spec.networkPolicy can replace"
		optOut = "; authOptions: {mode: disabled} leaves it open"
	)
	switch {
	case manifest.RayAtLeast(spec, 2, 52):
		return token + optOut
	case manifest.RayBelow(spec, 2, 52):
		return policy + optOut
	}
	return token + ", or before Ray 2.52 with " + policy + optOut
}

// nextCluster names an object whose next cluster gets a token that its current one, if any, lacks.
func (r *review) nextCluster(spec *rayv1.RayClusterSpec, current *rayv1.RayCluster) {
	if spec != nil && manifest.GetsDefaultToken(spec, r.options.Manifest) && (current == nil || !manifest.TokenAuth(current)) {
		r.note(Nothing, "its next cluster will be closed with %s", closing(spec))
	}
}

// access says whether a cluster without authOptions is closed, or stays open.
func (r *review) access(cluster *rayv1.RayCluster, hasPods bool) {
	_, decided := manifest.DefaultToken(cluster)
	switch {
	case decided || !manifest.GetsDefaultToken(&cluster.Spec, r.options.Manifest):
	case !hasPods && takeover.RecordedAuth(cluster) == "":
		r.note(Nothing, "it has never run, and will be closed with %s", closing(&cluster.Spec))
	case len(cluster.OwnerReferences) == 0 && cluster.Status.AuthMode != rayv1.AuthModeToken:
		r.note(Nothing, "it stays open, but a new cluster from this spec will be closed")
	}
}
