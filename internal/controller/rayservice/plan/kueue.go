package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// Kueue admits a RayService by clearing rayClusterConfig.suspend and marking the pod templates, and
// evicts it by undoing both. It takes the condition Ready to mean that the pods still use the quota.
//
// A Kueue without its RayService integration admits each cluster instead, by the queue label that the
// cluster inherits. The service's own spec is then never marked, and its clusters are left to Kueue.

// evictionTimeout is how long Kueue has to evict a service that has grown. It takes a moment, or never
// does so: if it counts the same pods as before, has admitted them already, or was uninstalled.
const evictionTimeout = 2 * time.Minute

const messageOutgrown = "the spec asks for more pods than Kueue admitted"

// admittedAsAWhole also looks at the clusters, as an evicted service's own spec shows no admission.
func admittedAsAWhole(service *rayv1.RayService, r rollout) bool {
	admitted := func(m member) bool { return rayspec.AdmittedWithService(m.cluster.RayCluster) }
	return rayspec.ServiceAdmitted(service) || slices.ContainsFunc(r.existing(), admitted)
}

func (in *inputs) queued() bool {
	return rayspec.Queued(in.service, &in.service.Spec.RayClusterSpec) || in.admittedAsAWhole
}

// leftToKueue reports a cluster that Kueue admits by itself, and so resumes whoever has suspended it.
func (in *inputs) leftToKueue(cluster *Cluster) bool {
	return cluster.DeletionTimestamp == nil && !in.admittedAsAWhole && rayspec.QueuedByItself(cluster.RayCluster)
}

// holdsQuota reports whether Ready must stay true although the service's pods are being stopped.
// Kueue would otherwise give away the quota of pods that still run.
func (in *inputs) holdsQuota() bool {
	evicted := in.clustersSuspended() && in.queued()
	return in.storedAsTrue(rayv1.ConditionReady) && slices.ContainsFunc(in.Clusters, func(cluster *Cluster) bool {
		return (evicted || in.admittedAsAWhole && isSuspended(&cluster.Spec)) && !in.hasStopped(cluster)
	})
}

// quotaDeadline returns until when to wait for Kueue to evict a service that asks for more pods than were
// admitted, or the zero time if it does not. Kueue admits a new size only once Ready is false, so it
// cannot have done so yet.
func (in *inputs) quotaDeadline() time.Time {
	stored := in.storedRollout()
	serves := in.storedAsTrue(rayv1.ConditionReady) && stored.active.cluster != nil
	if in.specErrors != nil || stored.rolledBack || !serves || !in.outgrowsQuota(stored.active.cluster) {
		return time.Time{}
	}
	since := in.storedCondition(rayv1.ConditionAwaitingQuota).LastTransitionTime.Time
	return cmp.Or(since, raystatus.Time(in.now).Time).Add(evictionTimeout)
}

func (in *inputs) awaitsQuota() bool { return !in.passed(in.quotaDeadline()) }

func (in *inputs) setAwaitingQuota(status *rayv1.RayServiceStatuses) {
	if in.quotaDeadline().IsZero() {
		in.conditions(status).Remove(rayv1.ConditionAwaitingQuota)
	} else {
		in.conditions(status).Set(rayv1.ConditionAwaitingQuota, true, rayv1.ReasonSizeIncreased, messageOutgrown)
	}
}

// outgrowsQuota reports whether the spec has grown past a running cluster's quota. An elastic service may
// grow, as Kueue gates each of its pods. A renamed group is no growth, as Kueue goes by position.
func (in *inputs) outgrowsQuota(cluster *Cluster) bool {
	spec := &in.service.Spec.RayClusterSpec
	if !in.admittedAsAWhole || rayspec.Elastic(in.service) || isSuspended(spec) || isSuspended(&cluster.Spec) {
		return false
	}
	if len(spec.WorkerGroupSpecs) > hashedGroups(cluster) && (in.strategy.upgrades || in.matchesSpec(cluster)) {
		return true
	}
	given := storedCounts(cluster.RayCluster)
	grows := func(wanted rayv1.WorkerGroupSpec) bool {
		live := groupNamed(cluster.RayCluster, wanted.GroupName)
		last, known := given[wanted.GroupName]
		edited := known && last.Replicas != countsIn(&wanted).Replicas
		return live != nil && edited && admittedReplicas(&wanted) > admittedReplicas(live)
	}
	return !rayspec.Autoscaling(&cluster.Spec) && slices.ContainsFunc(spec.WorkerGroupSpecs, grows)
}

func admittedReplicas(group *rayv1.WorkerGroupSpec) int32 { return ptr.Deref(group.Replicas, 1) }

// lostQuota reports an active cluster that is suspended, and that the present quota would not cover.
func (in *inputs) lostQuota(m member) bool {
	suspended := m.role == roleActive && m.cluster != nil && isSuspended(&m.cluster.Spec)
	return suspended && in.admittedAsAWhole && !in.clustersSuspended() &&
		in.matchOf(m) == matchNone && !sameQuota(&m.cluster.Spec, &in.service.Spec.RayClusterSpec)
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
	for _, admitted := range rayspec.Groups(spec) {
		if live := templateOf(cluster, admitted); live != nil {
			placement := &admitted.Template.Spec
			live.Spec.Tolerations, live.Spec.SchedulingGates = placement.Tolerations, placement.SchedulingGates
		}
	}
	for _, admitted := range spec.WorkerGroupSpecs {
		if group := groupNamed(cluster, admitted.GroupName); group != nil && !rayspec.Autoscaling(spec) {
			group.Replicas = admitted.Replicas
		}
	}
}
