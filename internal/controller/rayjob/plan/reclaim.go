package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/restore"
)

// discardTimeout is the longest that a deleted job stays for what a restore has left of it.
const discardTimeout = 2 * time.Minute

const (
	whyOrphaned = "it has no owner, and belongs to an earlier attempt"
	whySurplus  = "it was made for the job, whose status does not name it"
)

var reclaimingClusters = raystatus.Waiting(rayv1.ReasonRestored, "sorting out the clusters that a restore has left")

func (in *inputs) leftByRestore(child change.Object) bool {
	return restore.LeftByRestore(in.job, in.restored, child)
}

// planAdoption is confirmed, as the job may be going, and leaving its children behind on purpose.
func (in *inputs) planAdoption(child change.Object) step {
	return confirmedWriteStep(dependent.Adopt(child, restore.JobChild(in.job)))
}

// clusterOrphaned reports whether the cluster that the status names has lost its owner in a restore.
func (in *inputs) clusterOrphaned() bool {
	return in.Cluster != nil && !in.source.shared && in.leftByRestore(in.Cluster)
}

// jobClusters returns the clusters that were made for this job, newest first. An orphan counts only
// after a restore: otherwise a user has kept it from an earlier job of this name.
func (in *inputs) jobClusters() []*rayv1.RayCluster {
	clusters := filter(in.Clusters, func(cluster *rayv1.RayCluster) bool {
		ours := pool.BelongsTo(cluster, in.job) || in.leftByRestore(cluster)
		generated := restore.GeneratedFor(in.job, cluster.Name) || pool.Of(cluster) != ""
		return ours && generated && cluster.Name != in.source.fixedName
	})
	slices.SortFunc(clusters, func(a, b *rayv1.RayCluster) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return clusters
}

// surplusClusters returns the job's clusters that its stored status does not name. While the spec is
// invalid, nothing could replace them, and they stay, unless other jobs wait for their places in a pool.
func (in *inputs) surplusClusters() []*rayv1.RayCluster {
	current := in.stored.RayClusterName
	if claimed := in.newClaim(); claimed != nil {
		current = claimed.Name
	}
	if in.specBlocker != nil && current == "" && in.job.Spec.Pool() == "" {
		return nil
	}
	return filter(in.jobClusters(), func(cluster *rayv1.RayCluster) bool { return cluster.Name != current })
}

// mustReclaimCluster reports whether the job must first adopt or delete a cluster. A job that Ray may
// be running is followed meanwhile.
func (in *inputs) mustReclaimCluster() bool {
	staying := func(cluster *rayv1.RayCluster) bool { return cluster.DeletionTimestamp == nil }
	return !in.running() && (in.clusterOrphaned() || slices.ContainsFunc(in.surplusClusters(), staying))
}

// addReclaim adopts or deletes the children that a restore has left without an owner or a purpose.
// It takes the state's step, as it holds back a cluster that this creates.
func (in *inputs) addReclaim(s step) step {
	surplus, submitter := in.surplusClusters(), in.planOrphanedSubmitter()
	if newCluster := created[*rayv1.RayCluster](s.writes); newCluster != nil && len(surplus) > 0 {
		s.writes = slices.DeleteFunc(s.writes, writeOf(newCluster))
		s.blocker = raystatus.Waiting(rayv1.ReasonRestored,
			"waiting for the surplus RayCluster %s to go", surplus[0].Name)
	}
	s.blocker = cmp.Or(submitter.blocker, s.blocker) // It explains any other, such as that the Job's name is taken.
	s = combine(s, in.planOrphanedCluster())
	for _, cluster := range surplus {
		if cluster.DeletionTimestamp == nil {
			deletion := change.DeleteUnchanged(cluster).Because(whySurplus)
			s = combine(s, in.onceSettled(cluster, confirmedWriteStep(deletion)))
		}
	}
	s = combine(s, submitter)

	orphanedService := in.Service != nil && !in.source.shared && in.leftByRestore(in.Service)
	if orphanedService && !slices.ContainsFunc(s.writes, writesService) {
		return combine(s, in.planAdoption(in.Service))
	}
	return s
}

func (in *inputs) planOrphanedCluster() step {
	if !in.clusterOrphaned() {
		return step{}
	}
	if in.wouldRunAgain() {
		deletion := change.Delete(in.Cluster).Because("its sidecar would run the finished job again")
		return in.onceSettled(in.Cluster, writeStep(deletion))
	}
	if pool.Of(in.Cluster) != "" {
		claim := change.Update(in.Cluster, pool.Claimed(in.Cluster, in.job))
		return in.onceSettled(in.Cluster, confirmedWriteStep(claim))
	}
	return in.onceSettled(in.Cluster, in.planAdoption(in.Cluster))
}

// onceSettled postpones a step until a restored cluster has had the time to adopt its own pods and
// Services, which would otherwise outlive it.
func (in *inputs) onceSettled(cluster *rayv1.RayCluster, s step) step {
	settledAt := restoreEnd(cluster)
	if restore.Unreconciled(cluster) || slices.Contains(in.ClustersWithOrphans, cluster.UID) {
		settledAt = restore.AdoptionDeadline(cluster)
	}
	if !in.expired(settledAt) {
		return step{wakeAt: settledAt, delaysDeletion: s.delaysDeletion}
	}
	return s
}

// wouldRunAgain reports whether a finished job's restored cluster has KubeRay's sidecar, which submits
// the job to every head that it starts in. The empty spec of an unreadable cluster does not show that.
func (in *inputs) wouldRunAgain() bool {
	return in.restored && in.stored.JobDeploymentStatus.Finished() && in.Unreadable == "" &&
		modeOf(modeLabel(in.Cluster)).submitterInHead && !manifest.AwaitsRelease(headTemplate(in.Cluster))
}

// planOrphanedSubmitter adopts a submitter that has the log of this attempt. Any other would submit
// for an attempt that is over.
func (in *inputs) planOrphanedSubmitter() (s step) {
	finished := in.stored.JobDeploymentStatus.Finished()
	following := in.stored.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning &&
		in.pinnedPod(in.stored) != nil && rayEverHadJob(in.draft)

	switch batchJob := in.SubmitterJob; {
	case batchJob == nil || !in.mode.submitterInJob || !restore.OrphanOf(in.job, batchJob):
	case (following || finished) && !in.leftByRestore(batchJob): // A user keeps it.
	case following || finished && slices.ContainsFunc(batchJob.Status.Conditions, endsJob):
		s = in.planAdoption(batchJob)
	default:
		s = writeStep(change.DeleteUnchanged(batchJob).Because(whyOrphaned))
		s.blocker = raystatus.Waiting(rayv1.ReasonRestored, "replacing Job %s, which has no owner", batchJob.Name)
	}
	for _, pod := range in.orphanedSubmitterPods() {
		if in.restored || !following && unfinished(pod) {
			s.writes = append(s.writes, change.Delete(pod).Because(whyOrphaned))
		}
	}
	return s
}

func (in *inputs) orphanedSubmitterPods() []*corev1.Pod {
	return filter(in.trackedSubmitterPods, func(pod *corev1.Pod) bool {
		return restore.OrphanOf(in.job, pod) && restore.GeneratedFor(in.job, pod.Name)
	})
}

// planDiscard deletes the children of a job that is deleted right after its restore, before it could
// adopt them. Later, an orphan is one that the user means to keep.
func (in *inputs) planDiscard() (s step) {
	job, giveUpAt := in.job, in.job.DeletionTimestamp.Add(discardTimeout)
	justRestored := in.restored && !job.DeletionTimestamp.After(restore.AdoptionDeadline(job))
	if !justRestored || slices.Contains(job.Finalizers, metav1.FinalizerOrphanDependents) || in.expired(giveUpAt) {
		return s
	}
	for _, cluster := range in.jobClusters() {
		s = combine(s, in.onceSettled(cluster, in.planDiscardOf(cluster)))
	}
	if in.Service != nil {
		s = combine(s, in.planDiscardOf(in.Service))
	}
	if in.SubmitterJob != nil {
		s = combine(s, in.planDiscardOf(in.SubmitterJob))
	}
	for _, pod := range in.orphanedSubmitterPods() {
		s = combine(s, in.planDiscardOf(pod))
	}
	return combine(s, step{wakeAt: giveUpAt})
}

func (in *inputs) planDiscardOf(child change.Object) step {
	if !restore.OrphanOf(in.job, child) {
		return step{}
	}
	return combine(step{delaysDeletion: true},
		writeStep(change.DeleteUnchanged(child).Because("it was restored for a RayJob that has been deleted")))
}
