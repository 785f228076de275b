package job

import (
	"cmp"
	"slices"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// idTaken reports whether the ID names an earlier job on a shared cluster, whose result would pass
// for this one's. One that still runs the same entrypoint is followed, as its RayJob was recreated.
func (p *planner) idTaken() bool {
	job, spec := p.Ray.Job, &p.job.Spec
	if job == nil || p.shown() || p.ownsCluster() || spec.Mode() == rayv1.InteractiveMode || spec.JobID == "" {
		return false
	}
	// Once something may have submitted, only the head's clock can tell.
	const skew = 5 * time.Second
	head := p.job.Status.Head
	mayBeOurs := head != nil && head.Session != "" || job.StartTime.Add(skew).After(p.job.CreationTimestamp.Time)
	if p.job.Status.JobDeploymentStatus != rayv1.JobDeploymentStatusInitializing && mayBeOurs {
		return false
	}
	return job.Status.Terminal() || spec.Entrypoint != "" && job.Entrypoint != spec.Entrypoint
}

func (p *planner) failForTakenID() {
	message := "RayCluster " + p.Cluster.Name + " already has another job with the ID " + p.status.JobID
	if holder := p.idHolder(); holder != nil {
		message += ", that of RayJob " + holder.Name
	}
	p.fail(failure{rayv1.ReasonSubmissionFailed, message + "; choose a new spec.jobId, or leave it out"})
}

// claimOf names the cluster and the spec.jobId under which a job may yet submit, or has. It is empty
// for any other job.
func claimOf(job *rayv1.RayJob) string {
	spec, status := &job.Spec, &job.Status
	if spec.JobID == "" || spec.Mode() == rayv1.InteractiveMode || rayv1.ManagedElsewhere(spec.ManagedBy) {
		return ""
	}
	state := status.JobDeploymentStatus
	starting := job.DeletionTimestamp == nil && (state == "" || state == rayv1.JobDeploymentStatusInitializing)
	if !starting && !usesID(job) {
		return ""
	}
	return cmp.Or(status.RayClusterName, spec.ClusterSelector[rayv1.LabelCluster]) + "/" + cmp.Or(status.JobID, spec.JobID)
}

// usesID reports whether Ray may be running a RayJob's job, be it only until that has been stopped.
func usesID(job *rayv1.RayJob) bool {
	status := &job.Status
	stopping := status.JobDeploymentStatus == rayv1.JobDeploymentStatusFailed && status.Head != nil &&
		status.Reason != rayv1.ReasonStatusCheckTimeoutExceeded
	return stopping || status.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning
}

// idHolder returns the RayJob that has the right to this one's ID, or nil: one that uses it, or else
// an older one. Ray cannot settle that, as it tells all that start together that the ID is free.
func (p *planner) idHolder() *rayv1.RayJob {
	for _, rival := range p.Rivals {
		older := cmp.Or(rival.CreationTimestamp.Compare(p.job.CreationTimestamp.Time), cmp.Compare(rival.Name, p.job.Name)) < 0
		if older || usesID(rival) {
			return rival
		}
	}
	return nil
}

// awaitRival holds the job until a younger one of the same ID has given way. That one may have begun
// to run before it could see this one, which the cache need not show yet.
func (p *planner) awaitRival() {
	rival := slices.MinFunc(p.Rivals, func(a, b *rayv1.RayJob) int { return cmp.Compare(a.Name, b.Name) })
	p.hindrance = waitingFor(rayv1.ReasonJobIDInUse, "waiting for RayJob %s, which has the same jobId, to give way", rival.Name)
	p.reached(p.now.Add(time.Second))
}
