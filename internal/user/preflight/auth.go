package preflight

import (
	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/kuberay"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// closing says how a new cluster of a spec is closed beyond what the spec asks for, and what its callers
// then need. It is empty if they need nothing new. serves says that the cluster is a RayService's.
func closing(spec *rayv1.RayClusterSpec, serves bool, options manifest.Options) string {
	const (
		token  = "a token, which its callers need"
		policy = "a NetworkPolicy, which spec.networkPolicy can replace"
		optOut = "; authOptions: {mode: disabled} leaves it open"
	)
	switch ownToken := manifest.GetsDefaultPolicies(spec, options); {
	case ownToken && serves:
		return "its token and " + policy
	case ownToken && !rayspec.RayAtLeast(spec, 2, 52):
		return "its token, or before Ray 2.52 with " + policy
	case !manifest.GetsDefaultToken(spec, options):
		return ""
	case rayspec.RayAtLeast(spec, 2, 52):
		return token + optOut
	case rayspec.RayBelow(spec, 2, 52):
		return policy + optOut
	}
	return token + ", or before Ray 2.52 with " + policy + optOut
}

// adviseOnNextCluster names an object whose next cluster is closed in a way that its current one, if any, is not.
func (d *dryRun) adviseOnNextCluster(f *Finding, spec *rayv1.RayClusterSpec, current *rayv1.RayCluster, serves bool) {
	if spec == nil || current != nil && rayspec.ClosedFromStart(current) {
		return
	}
	if how := closing(spec, serves, d.options.Manifest); how != "" {
		f.note(Nothing, "its next cluster will be closed with %s", how)
	}
}

// adviseOnAccess says whether a cluster that predates closing by default is closed, or stays open.
func (d *dryRun) adviseOnAccess(f *Finding, cluster *rayv1.RayCluster, hasPods bool) {
	_, tokenDecided := rayspec.DefaultToken(cluster)
	_, policiesDecided := rayspec.DefaultPolicies(cluster)
	switch how := closing(&cluster.Spec, rayspec.ServesRayService(cluster), d.options.Manifest); {
	case tokenDecided || policiesDecided || how == "":
	case !hasPods && kuberay.RecordedAuth(cluster) == "":
		f.note(Nothing, "it has never run, and will be closed with %s", how)
	case len(cluster.OwnerReferences) == 0 && cluster.Status.AuthMode != rayv1.AuthModeToken:
		f.note(Nothing, "it stays open, but a new cluster from this spec will be closed")
	}
}
