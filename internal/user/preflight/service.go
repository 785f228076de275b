package preflight

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/kuberay"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/validate"
)

func (r *review) service(service *rayv1.RayService) {
	status := &service.Status
	active := r.clusterNamed(service.Namespace, status.ActiveServiceStatus.RayClusterName)
	pending := r.clusterNamed(service.Namespace, status.PendingServiceStatus.RayClusterName)
	if _, errs := validate.Service(service, r.options.Limits, !r.options.NoIncrementalUpgrades); len(errs) > 0 {
		r.invalid(errs, active != nil || pending != nil || service.Spec.Suspend)
		return
	}
	r.nextCluster(&service.Spec.RayClusterSpec, active, true)
	if service.Spec.Suspend {
		return
	}
	if active == nil && pending == nil {
		if ready := meta.FindStatusCondition(status.Conditions, rayv1.ConditionReady); ready == nil || ready.Reason != rayv1.ReasonInitializingTimeout {
			r.note(Write, "it has no cluster, and gets one")
		}
		return
	}

	if active != nil && ptr.Deref(service.Spec.RayClusterSpec.Suspend, false) && rayspec.AdmittedWithService(active) {
		if !ptr.Deref(active.Spec.Suspend, false) {
			r.note(Restart, "Kueue has evicted it, so the pods of RayCluster %s go until it is admitted again", active.Name)
		}
		return
	}

	activeStamp, pendingStamp := r.stampOf(service, active), r.stampOf(service, pending)
	switch spec := &service.Spec.RayClusterSpec; {
	case active != nil && pending == nil && staysRolledBack(service):
		r.note(Nothing, "its last edit stays rolled back")
	// Two clusters with the same pods differ in their Serve configs.
	case pending != nil && activeStamp == manifest.ServiceClusterHash(spec) &&
		(pendingStamp != activeStamp || !kuberay.WrittenByRemora(status.Conditions)):
		r.note(Restart, "RayCluster %s matches rayClusterConfig, so the pending %s is deleted", active.Name, pending.Name)
	case builtFrom(pendingStamp, spec):
		r.note(Write, "RayCluster %s goes on towards taking the traffic", pending.Name)
		if ptr.Deref(pending.Spec.Suspend, false) && rayspec.AdmittedWithService(pending) {
			r.noteStop(service, active)
		}
	case builtFrom(activeStamp, spec):
	case active != nil && !r.upgrades(service):
		r.note(Nothing, "rayClusterConfig differs from RayCluster %s, and upgrades are off", active.Name)
	default:
		r.note(Restart, "no cluster matches rayClusterConfig, so a new one is started and takes the traffic")
		r.noteStop(service, active)
	}
	if active == nil {
		return
	}
	if !kuberay.WrittenByRemora(status.Conditions) {
		r.note(Write, "its Serve config is stored in Secret %s, and sent to Ray once more", manifest.ServeConfigSecretName(active))
	}
	r.child(manifest.StableHeadService(rayv1.KindRayService, service, active, r.head(active), r.options.Manifest))
	if serve := manifest.StableServeService(service, active); serve != nil && r.named[keyOf(serve)] != nil {
		r.child(serve)
	}
}

func staysRolledBack(service *rayv1.RayService) bool {
	return service.Generation == service.Status.ObservedGeneration &&
		meta.IsStatusConditionTrue(service.Status.Conditions, rayv1.ConditionRolledBack)
}

// noteStop warns of an upgrade in which the two clusters cannot run side by side.
func (r *review) noteStop(service *rayv1.RayService, active *rayv1.RayCluster) {
	switch claim := manifest.GivenGcsClaim(&service.Spec.RayClusterSpec); {
	case active == nil || ptr.Deref(service.Spec.UpgradeStrategy, rayv1.RayServiceUpgradeStrategy{}).Paused:
	case rayspec.ServiceAdmitted(service) || rayspec.AdmittedWithService(active):
		r.note(Restart, "RayCluster %s is stopped first, as Kueue has admitted only one cluster", active.Name)
	case claim == "" || claim != manifest.GivenGcsClaim(&active.Spec):
	case rayspec.QueuedByItself(active):
		r.note(Write, "that waits until you delete RayCluster %s, which has the volume claim %s", active.Name, claim)
	default:
		r.note(Restart, "RayCluster %s is stopped first, as its successor needs the volume claim %s", active.Name, claim)
	}
}

// stampOf returns the hash that the controller will go by.
func (r *review) stampOf(service *rayv1.RayService, cluster *rayv1.RayCluster) string {
	if cluster == nil {
		return ""
	}
	if origin := kuberay.ClusterOrigin(service, cluster, r.upgrades(service)); origin != nil {
		return manifest.ServiceClusterHash(origin)
	}
	return cluster.Annotations[rayv1.AnnotationClusterHash]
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
	return rayspec.ServiceUpgrades(service, !r.options.NoUpgradeByDefault, !r.options.NoIncrementalUpgrades)
}
