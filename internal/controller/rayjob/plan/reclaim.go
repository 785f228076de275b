package plan

import (
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/restore"
)

// discardPatience is the longest that a deleted job is held for what a restore has left of it.
const discardPatience = 2 * time.Minute

func (p *planner) generatedName(name string) bool { return restore.GeneratedFor(p.job, name) }

func (p *planner) orphaned(child change.Object) bool { return restore.OrphanOf(p.job, child) }

func (p *planner) leftByRestore(child change.Object) bool {
	return restore.LeftByRestore(p.job, p.restored, child)
}

func (p *planner) adopt(child change.Object) {
	p.write(dependent.Adopt(child, restore.JobChild(p.job)))
	p.plan.Confirm = true // The job may be going, and leaving its children behind on purpose.
}

// clusterOrphaned reports whether the cluster that the status names has lost its owner in a restore.
func (p *planner) clusterOrphaned() bool {
	return p.Cluster != nil && !p.job.Spec.SelectsCluster() && p.leftByRestore(p.Cluster)
}

// ownClusters returns the clusters that were made for this job, newest first. An ownerless one counts
// only after a restore: otherwise a user has kept it from an earlier job of this name.
func (p *planner) ownClusters() (clusters []*rayv1.RayCluster) {
	for _, cluster := range p.Clusters {
		selected := cluster.Name == p.job.Spec.ClusterSelector[rayv1.LabelCluster]
		ours := metav1.IsControlledBy(cluster, p.job) || p.leftByRestore(cluster)
		if ours && p.generatedName(cluster.Name) && !selected {
			clusters = append(clusters, cluster)
		}
	}
	slices.SortFunc(clusters, func(a, b *rayv1.RayCluster) int {
		if order := b.CreationTimestamp.Compare(a.CreationTimestamp.Time); order != 0 {
			return order
		}
		return strings.Compare(a.Name, b.Name)
	})
	return clusters
}

// surplusClusters returns the job's clusters that its stored status does not name. While the spec is
// invalid, nothing could replace them, and they stay.
func (p *planner) surplusClusters() []*rayv1.RayCluster {
	if p.invalid != nil && p.job.Status.RayClusterName == "" {
		return nil
	}
	current := func(cluster *rayv1.RayCluster) bool { return cluster.Name == p.job.Status.RayClusterName }
	return slices.DeleteFunc(p.ownClusters(), current)
}

// reclaimsCluster reports whether the job must first take back or remove a cluster. A job that Ray
// may be running is followed meanwhile.
func (p *planner) reclaimsCluster() bool {
	staying := func(cluster *rayv1.RayCluster) bool { return cluster.DeletionTimestamp == nil }
	return p.job.Status.JobDeploymentStatus != rayv1.JobDeploymentStatusRunning &&
		(p.clusterOrphaned() || slices.ContainsFunc(p.surplusClusters(), staying))
}

// reclaim takes back or removes the children that a restore has left without an owner or a purpose.
// It runs after the job's own step, as it amends what that is about to create.
func (p *planner) reclaim() {
	p.reclaimClusters()
	p.reclaimSubmitter()
	writesService := slices.ContainsFunc(p.plan.Writes, func(write change.Write) bool {
		_, is := write.Object.(*corev1.Service)
		return is
	})
	if p.Service != nil && !writesService && !p.job.Spec.SelectsCluster() && p.leftByRestore(p.Service) {
		p.adopt(p.Service)
	}
}

func (p *planner) reclaimClusters() {
	switch {
	case !p.clusterOrphaned() || !p.settled(p.Cluster):
	case p.wouldRunAgain(p.Cluster):
		p.write(change.Delete(p.Cluster).Because("its sidecar would run the finished job again"))
	default:
		p.adopt(p.Cluster)
	}

	surplus := p.surplusClusters()
	for _, cluster := range surplus {
		if cluster.DeletionTimestamp == nil && p.settled(cluster) {
			p.write(change.DeleteUnchanged(cluster).Because("it was made for the job, whose status does not name it"))
			p.plan.Confirm = true
		}
	}
	if next := creating[*rayv1.RayCluster](p.plan.Writes); next != nil && len(surplus) > 0 {
		p.plan.Writes = slices.DeleteFunc(p.plan.Writes, func(write change.Write) bool { return write.Object == next })
		p.hindrance = waitingFor(rayv1.ReasonRestored, "waiting for the surplus RayCluster %s to go", surplus[0].Name)
	}
}

// settled reports whether a restored cluster has had the time to take back its own pods and Services,
// which would otherwise outlive it.
func (p *planner) settled(cluster *rayv1.RayCluster) bool {
	// A status that is older than its cluster came from the backup.
	unseen := len(cluster.Status.Conditions) == 0 || cluster.Status.LastUpdateTime.Before(&cluster.CreationTimestamp)
	if unseen || slices.Contains(p.Adopting, cluster.UID) {
		return p.reached(restore.AdoptionDeadline(cluster))
	}
	return p.reached(cluster.CreationTimestamp.Add(restorePatience))
}

// wouldRunAgain reports whether a finished job's restored cluster has KubeRay's sidecar, which submits
// the job to every head that it starts in.
func (p *planner) wouldRunAgain(cluster *rayv1.RayCluster) bool {
	return p.restored && p.job.Status.JobDeploymentStatus.Finished() &&
		cluster.Labels[rayv1.LabelSubmissionMode] == string(rayv1.SidecarMode) &&
		!manifest.AwaitsRelease(&cluster.Spec.HeadGroupSpec.Template.Spec)
}

// reclaimSubmitter takes back a submitter that has the log of this attempt. Any other would submit
// for an attempt that is over.
func (p *planner) reclaimSubmitter() {
	following := p.job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning && p.hasPinnedHead() && p.shown()
	switch job := p.Submitter; {
	case job == nil || p.mode() != rayv1.K8sJobMode || !p.orphaned(job):
	case (following || p.job.Status.JobDeploymentStatus.Finished()) && !p.leftByRestore(job): // A user keeps it.
	case following || p.job.Status.JobDeploymentStatus.Finished() && slices.ContainsFunc(job.Status.Conditions, endsJob):
		p.adopt(job)
	default:
		p.write(change.DeleteUnchanged(job).Because("it has no owner, and would submit for an earlier attempt"))
		p.hindrance = waitingFor(rayv1.ReasonRestored, "replacing Job %s, which has no owner", job.Name)
	}
	for _, pod := range p.SubmitterPods {
		unwanted := p.restored || !following && !raypod.Finished(pod)
		if unwanted && p.orphaned(pod) && p.generatedName(pod.Name) {
			p.write(change.Delete(pod).Because("it has no owner, and belongs to an earlier attempt"))
		}
	}
}

// discardsLeftovers deletes the children of a job that is deleted right after its restore, before it
// could take them back, and reports whether there are any. Later, an ownerless child is one to keep.
func (p *planner) discardsLeftovers() (some bool) {
	p.loadCheckpoint()
	if !p.restored || slices.Contains(p.job.Finalizers, metav1.FinalizerOrphanDependents) ||
		p.job.DeletionTimestamp.After(restore.AdoptionDeadline(p.job)) ||
		p.reached(p.job.DeletionTimestamp.Add(discardPatience)) {
		return false
	}
	discard := func(child change.Object) {
		if p.orphaned(child) {
			some = true
			p.write(change.DeleteUnchanged(child).Because("it was restored for a RayJob that is being deleted"))
		}
	}
	for _, cluster := range p.ownClusters() {
		if p.settled(cluster) {
			discard(cluster)
		} else if p.orphaned(cluster) {
			some = true // It goes once it has taken back its own children.
		}
	}
	if p.Service != nil {
		discard(p.Service)
	}
	if p.Submitter != nil {
		discard(p.Submitter)
	}
	for _, pod := range p.SubmitterPods {
		if p.generatedName(pod.Name) {
			discard(pod)
		}
	}
	return some
}

func endsJob(condition batchv1.JobCondition) bool {
	return condition.Status == corev1.ConditionTrue && (condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed)
}
