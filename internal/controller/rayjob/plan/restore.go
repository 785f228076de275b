package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/restore"
)

// restorePatience is how long a restored object is left alone. Its status may follow in a second
// request, which any write of ours would make fail.
const restorePatience = 5 * time.Second

// loadCheckpoint finds out whether the job was restored from a backup.
func (p *planner) loadCheckpoint() {
	if p.Replaced {
		return
	}
	p.saved, p.restored = readCheckpoint(p.job)
	// A job without a checkpoint may have got its status back before the operator saw it.
	if p.saved.Name == "" && p.clusterOrphaned() && restore.StatusRestored(p.job) {
		p.restored = true
	}
}

func (p *planner) restoreUnderWay() bool {
	return p.restored && !p.reached(p.job.CreationTimestamp.Add(restorePatience))
}

// statusLost reports whether the status is missing, or describes an attempt that ended with the backup.
func (p *planner) statusLost() bool {
	switch status := &p.job.Status; {
	case status.JobDeploymentStatus == rayv1.JobDeploymentStatusNew && status.RayClusterName == "":
		return p.restored || p.saved.Name != ""
	case !p.restored || status.JobDeploymentStatus.Finished() || status.RayClusterName == "" || status.EndTime != nil:
		return false
	default:
		return status.StartTime != nil && !status.StartTime.After(p.job.CreationTimestamp.Time) && !p.hasPinnedHead()
	}
}

func (p *planner) hasPinnedHead() bool {
	pinned := p.job.Status.Head
	return pinned != nil && slices.ContainsFunc(p.Pods, func(pod *corev1.Pod) bool { return pod.UID == pinned.PodUID })
}

// resume makes a status from the checkpoint. A finished job gets its result back. Any other starts
// its attempt again, and no failure is counted.
func (p *planner) resume() {
	old := *p.status
	if result := p.saved.Result; result != nil {
		p.restoreResult(result)
		return
	}
	// Ray's result may have been stored, with only the submitter left to wait for.
	if old.JobStatus.Terminal() && old.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning {
		p.conclude()
		return
	}
	*p.status = rayv1.RayJobStatus{Failed: new(max(p.saved.Failed, ptr.Deref(old.Failed, 0))), Attempts: old.Attempts}
	p.begin()
	if p.status.JobDeploymentStatus != rayv1.JobDeploymentStatusInitializing {
		return
	}
	p.reuseNames(&old)
	if p.restored {
		p.hindrance = waitingFor(rayv1.ReasonRestored, "starting again after a restore")
		p.announce(change.Normal("Restore", rayv1.ReasonRestored, "The job had not finished when it was backed up, so it starts again"))
	}
}

func (p *planner) restoreResult(result *result) {
	const message = "this result is from the annotation " + rayv1.AnnotationCheckpoint +
		", as the status was lost; a job that is created without it runs again"
	*p.status = rayv1.RayJobStatus{
		JobDeploymentStatus: result.State, JobStatus: result.JobStatus, Reason: result.Reason, Message: message,
		StartTime: result.Start, EndTime: result.End,
		RayClusterName: p.saved.Cluster, JobID: p.saved.JobID, Failed: new(p.saved.Failed),
	}
	if result.State == rayv1.JobDeploymentStatusComplete && result.JobStatus == rayv1.JobStatusSucceeded {
		p.status.Succeeded = new(int32(1))
	}
	p.announce(change.Normal("Restore", rayv1.ReasonRestored, "The job is %s already, and does not run again", result.State))
}

// reuseNames gives a new attempt the cluster of the one that it resumes, so that it makes no
// difference whether the job or the cluster is restored first. A restored job gets a new ID, as a
// shared or fault-tolerant cluster may remember the old one.
func (p *planner) reuseNames(old *rayv1.RayJobStatus) {
	spec, ours := &p.job.Spec, p.saved.UID == p.job.UID
	if ours && p.saved.JobID != "" && spec.JobID == "" && p.status.JobID != "" {
		p.status.JobID = p.saved.JobID
	}
	cluster := cmp.Or(p.saved.Cluster, old.RayClusterName)
	if clusters := p.ownClusters(); cluster == "" && len(clusters) > 0 {
		cluster = clusters[0].Name
	}
	oldSidecar := !ours && spec.Mode() == rayv1.SidecarMode // The cluster's spec holds the old ID.
	if !spec.SelectsCluster() && !oldSidecar && p.generatedName(cluster) && !p.nameTaken(cluster) {
		p.status.RayClusterName = cluster
	}
}

// nameTaken reports whether a cluster of this name is still another's, such as the deleted RayJob's.
func (p *planner) nameTaken(name string) bool {
	named := func(cluster *rayv1.RayCluster) bool { return cluster.Name == name }
	return slices.ContainsFunc(p.Clusters, named) && !slices.ContainsFunc(p.ownClusters(), named)
}
