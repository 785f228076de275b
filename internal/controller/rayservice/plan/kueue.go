package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// Kueue admits a RayService by clearing rayClusterConfig.suspend and marking the pod templates, and
// evicts it by undoing both. It takes the condition Ready to mean that the pods still use the quota.
//
// A Kueue without its RayService integration admits each cluster instead, by the queue label that the
// cluster inherits. The service's own spec is then never marked, and its clusters are left to Kueue.

// resizePatience is how long Kueue has to evict a service that has grown. It takes a moment, or never
// does so: if it counts the same pods as before, has admitted them already, or was uninstalled.
const resizePatience = 2 * time.Minute

// hasQuota reports whether Kueue admits the service as a whole. Its quota is then for one cluster.
func (p *pass) hasQuota() bool {
	return rayspec.ServiceAdmitted(p.service) || slices.ContainsFunc(p.members(), func(m *member) bool {
		return rayspec.AdmittedWithService(m.cluster.RayCluster)
	})
}

func (p *pass) queued() bool {
	return rayspec.Queued(p.service, &p.service.Spec.RayClusterSpec) || p.hasQuota()
}

// leftToKueue reports a cluster that Kueue admits by itself, and so resumes whoever has suspended it.
func (p *pass) leftToKueue(cluster *Cluster) bool {
	return cluster.DeletionTimestamp == nil && !p.hasQuota() && rayspec.QueuedByItself(cluster.RayCluster)
}

func (p *pass) wasReady() bool {
	return meta.IsStatusConditionTrue(p.stored.Conditions, rayv1.ConditionReady)
}

// holdsQuota reports whether Ready must stay true although the service's pods are being stopped.
// Kueue would otherwise give away the quota of pods that still run.
func (p *pass) holdsQuota() bool {
	stopping := func(cluster *Cluster) bool {
		return (p.stopped() && p.queued() || p.hasQuota() && isSuspended(&cluster.Spec)) && !p.idle(cluster)
	}
	return p.wasReady() && slices.ContainsFunc(p.Clusters, stopping)
}

// noteResize starts the wait for an edit that asks for more pods than were admitted. Kueue admits a
// new size only once Ready is false, so it cannot have done so yet.
func (p *pass) noteResize() {
	if p.invalid == nil && !p.rolledBack() && p.wasReady() && p.active.cluster != nil && p.outgrows(p.active.cluster) {
		p.conditions().Set(rayv1.ConditionAwaitingQuota, true, rayv1.ReasonSizeIncreased, "the spec asks for more pods than Kueue admitted")
	} else {
		p.conditions().Remove(rayv1.ConditionAwaitingQuota)
	}
}

func (p *pass) awaitsResize() bool {
	waiting := p.condition(rayv1.ConditionAwaitingQuota)
	return waiting != nil && !p.reached(waiting.LastTransitionTime.Add(resizePatience))
}

// outgrows reports whether the spec has grown past a running cluster's quota. An elastic service may
// grow, as Kueue gates each of its pods. A renamed group is no growth, as Kueue goes by position.
func (p *pass) outgrows(cluster *Cluster) bool {
	spec := &p.service.Spec.RayClusterSpec
	if !p.hasQuota() || rayspec.Elastic(p.service) || isSuspended(spec) || isSuspended(&cluster.Spec) {
		return false
	}
	if len(spec.WorkerGroupSpecs) > stampedGroups(cluster.RayCluster) && (p.strategy.upgrades || p.fits(cluster)) {
		return true
	}
	given := storedCounts(cluster.RayCluster)
	return slices.ContainsFunc(spec.WorkerGroupSpecs, func(wanted rayv1.WorkerGroupSpec) bool {
		live := groupNamed(cluster.RayCluster, wanted.GroupName)
		if live == nil || rayspec.Autoscaling(&cluster.Spec) {
			return false
		}
		last, known := given[wanted.GroupName]
		return known && last.Replicas != countsIn(&wanted).Replicas && admittedReplicas(&wanted) > admittedReplicas(live)
	})
}

func admittedReplicas(group *rayv1.WorkerGroupSpec) int32 { return ptr.Deref(group.Replicas, 1) }

// lostQuota reports an active cluster that is suspended, and that the present quota would not cover.
func (p *pass) lostQuota() bool {
	cluster := p.active.cluster
	return cluster != nil && isSuspended(&cluster.Spec) && p.hasQuota() && !p.stopped() &&
		p.fitOf(p.active) == fitNone && !sameQuota(&cluster.Spec, &p.service.Spec.RayClusterSpec)
}

// sameQuota reports whether two specs ask for the same resources on the same nodes. An autoscaler's
// counts are left out, as Kueue gates its pods.
func sameQuota(a, b *rayv1.RayClusterSpec) bool {
	sameResources := func(a, b corev1.Container) bool { return equality.Semantic.DeepEqual(a.Resources, b.Resources) }
	samePods := func(a, b rayspec.Group) bool {
		x, y := &a.Template.Spec, &b.Template.Spec
		return a.Name == b.Name && equality.Semantic.DeepEqual(x.NodeSelector, y.NodeSelector) &&
			slices.EqualFunc(x.Containers, y.Containers, sameResources) &&
			slices.EqualFunc(x.InitContainers, y.InitContainers, sameResources)
	}
	sameCount := func(x, y rayv1.WorkerGroupSpec) bool {
		return x.NumOfHosts == y.NumOfHosts && (rayspec.Autoscaling(b) || admittedReplicas(&x) == admittedReplicas(&y))
	}
	return slices.EqualFunc(rayspec.Groups(a), rayspec.Groups(b), samePods) &&
		slices.EqualFunc(a.WorkerGroupSpecs, b.WorkerGroupSpecs, sameCount)
}

// applyAdmission gives a cluster that is about to resume what the hash leaves out of an admission:
// the counts, tolerations and scheduling gates.
func applyAdmission(cluster *rayv1.RayCluster, spec *rayv1.RayClusterSpec) {
	place := func(live, admitted *corev1.PodSpec) {
		live.Tolerations, live.SchedulingGates = admitted.Tolerations, admitted.SchedulingGates
	}
	place(&cluster.Spec.HeadGroupSpec.Template.Spec, &spec.HeadGroupSpec.Template.Spec)
	for _, admitted := range spec.WorkerGroupSpecs {
		if group := groupNamed(cluster, admitted.GroupName); group != nil {
			place(&group.Template.Spec, &admitted.Template.Spec)
			if !rayspec.Autoscaling(spec) {
				group.Replicas = admitted.Replicas
			}
		}
	}
}
