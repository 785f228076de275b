package preflight

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/manifest"
	"github.com/remora-ray/remora/internal/validate"
)

func (r *review) service(service *rayv1.RayService) {
	status := &service.Status
	active := r.clusterNamed(service.Namespace, status.ActiveServiceStatus.RayClusterName)
	pending := r.clusterNamed(service.Namespace, status.PendingServiceStatus.RayClusterName)
	if _, errs := validate.Service(service, r.options.Limits, !r.options.NoIncrementalUpgrades); len(errs) > 0 {
		r.invalid(errs, active != nil || pending != nil || service.Spec.Suspend)
		return
	}
	if service.Spec.Suspend {
		return
	}
	if active == nil && pending == nil {
		if ready := meta.FindStatusCondition(status.Conditions, rayv1.ConditionReady); ready == nil || ready.Reason != rayv1.ReasonInitializingTimeout {
			r.note(Write, "it has no cluster, and gets one")
		}
		return
	}

	activeStamp, pendingStamp := r.stampOf(service, active, pending == nil), r.stampOf(service, pending, true)
	switch spec := &service.Spec.RayClusterSpec; {
	case pending != nil && activeStamp == manifest.ServiceClusterHash(spec):
		r.note(Restart, "RayCluster %s matches rayClusterConfig, so the pending %s is deleted", active.Name, pending.Name)
	case builtFrom(pendingStamp, spec):
		r.note(Write, "RayCluster %s goes on towards taking the traffic", pending.Name)
	case builtFrom(activeStamp, spec):
	case active != nil && !r.upgrades(service):
		r.note(Nothing, "rayClusterConfig differs from RayCluster %s, and upgrades are off", active.Name)
	default:
		r.note(Restart, "no cluster matches rayClusterConfig, so a new one is started and takes the traffic")
	}
	if active == nil {
		return
	}
	if lastWrittenByKubeRay(status.Conditions) {
		r.note(Write, "its Serve config is stored in Secret %s, and sent to Ray once more", manifest.ServeConfigSecretName(active))
	}
	r.child(manifest.StableHeadService(rayv1.KindRayService, service, active, r.head(active), r.options.Manifest))
	if serve := manifest.StableServeService(service, active); serve != nil && r.named[keyOf(serve)] != nil {
		r.child(serve)
	}
}

// stampOf returns the hash that the controller will go by. One of another KubeRay release is made
// anew: from the service's spec if KubeRay has seen that and built nothing newer, else from the cluster's.
func (r *review) stampOf(service *rayv1.RayService, cluster *rayv1.RayCluster, newest bool) string {
	if cluster == nil {
		return ""
	}
	if stamp := cluster.Annotations[rayv1.AnnotationClusterHash]; stamp != "" && cluster.Annotations[rayv1.AnnotationKubeRayVersion] == rayv1.KubeRayVersion {
		return stamp
	}
	origin, wanted := &cluster.Spec, &service.Spec.RayClusterSpec
	if newest && r.upgrades(service) && service.Generation == service.Status.ObservedGeneration && manifest.SameImages(origin, wanted) &&
		!meta.IsStatusConditionTrue(service.Status.Conditions, rayv1.ConditionRollbackInProgress) {
		origin = wanted
	}
	return manifest.ServiceClusterHash(origin)
}

// builtFrom allows for groups that were appended since, which a running cluster can be given.
func builtFrom(stamp string, wanted *rayv1.RayClusterSpec) bool {
	for groups := len(wanted.WorkerGroupSpecs); groups >= 0; groups-- {
		spec := *wanted
		if spec.WorkerGroupSpecs = spec.WorkerGroupSpecs[:groups]; manifest.ServiceClusterHash(&spec) == stamp {
			return true
		}
	}
	return false
}

func (r *review) upgrades(service *rayv1.RayService) bool {
	switch ptr.Deref(ptr.Deref(service.Spec.UpgradeStrategy, rayv1.RayServiceUpgradeStrategy{}).Type, "") {
	case "":
		return !r.options.NoUpgradeByDefault
	case rayv1.RayServiceIncremental:
		return !r.options.NoIncrementalUpgrades
	case rayv1.RayServiceNewCluster:
		return true
	default:
		return false
	}
}
