package plan

import (
	"cmp"
	"slices"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// clockSkew is how far a head's clock may be behind the API server's.
const clockSkew = 5 * time.Second

// hideForeignJob makes a job that this attempt did not submit look absent to the rest of the planner.
func (p *planner) hideForeignJob() {
	if p.Ray.Job == nil || p.submitted(p.Ray.Job) {
		return
	}
	p.Ray.Job = nil
	if !p.shown() && !p.sessionChanged() {
		p.idTaken, p.Ray.Seen = true, false
	}
}

// withholdBlindStop keeps a stop from going to whichever job a shared cluster next shows under the ID.
func (p *planner) withholdBlindStop() {
	if want := p.plan.Query; want != nil && p.Ray.Job == nil && (!p.ownsCluster() || p.Ray.Unknown()) {
		want.Stop = false
	}
}

// submitted reports whether a job under the attempt's ID is the attempt's own. Anyone may use that
// ID, before the attempt or after its job's record has been deleted.
func (p *planner) submitted(job *ray.Job) bool {
	head, started := p.job.Status.Head, p.status.RayJobInfo.StartTime
	owner := job.Metadata[ray.MetadataOwner]
	switch {
	case p.sessionChanged() || head != nil && started != nil:
		return raystatus.Time(job.StartTime).Equal(started)
	case p.shown():
		return true
	case p.mode() == rayv1.InteractiveMode:
		// The user's word counts, unless the job is another RayJob's.
		return owner == "" && !slices.ContainsFunc(p.Rivals, followsJob)
	case p.held(&p.job.Status):
		// It is ours if the status was lost, unless a fault-tolerant cluster has it from an earlier attempt.
		return owner == string(p.job.UID) && (p.job.Spec.JobID == "" || len(p.status.Attempts) == 0)
	case owner != "":
		return owner == string(p.job.UID)
	case p.ownsCluster() || p.job.Spec.JobID == "":
		return true // Nobody else comes upon this ID by chance.
	case head != nil && head.Marked && p.submitterMarks(): // The record of an edit may lag behind its submitter.
		return false
	default: // The ID was free when the session was recorded. KubeRay submits without asking.
		return head != nil && head.Session != "" || !p.predates(job)
	}
}

func (p *planner) predates(job *ray.Job) bool {
	return job.StartTime.Add(clockSkew).Before(p.job.CreationTimestamp.Time)
}

func followsJob(job *rayv1.RayJob) bool { return usesID(job) && job.Status.JobStatus != "" }

func (p *planner) failForTakenID() {
	message := "RayCluster " + p.Cluster.Name + " already has another job with the ID " + p.status.JobID
	if holder := p.idHolder(); holder != nil {
		message += ", that of RayJob " + holder.Name
	}
	p.fail(failure{rayv1.ReasonSubmissionFailed, message + "; choose a new spec.jobId, or leave it out"})
}

// IDOnCluster names a job's cluster and ID. It is empty while the job has no ID.
func IDOnCluster(job *rayv1.RayJob) string {
	id := cmp.Or(job.Status.JobID, job.Spec.JobID)
	if id == "" {
		return ""
	}
	return cmp.Or(job.Status.RayClusterName, job.Spec.ClusterSelector[rayv1.LabelCluster]) + "/" + id
}

// ClaimOf is IDOnCluster for a job that may yet submit under that ID, or has. It is empty for any other.
func ClaimOf(job *rayv1.RayJob) string {
	state := job.Status.JobDeploymentStatus
	starting := job.DeletionTimestamp == nil && (state == "" || state == rayv1.JobDeploymentStatusInitializing)
	claims := starting || usesID(job)
	if job.Spec.Mode() == rayv1.InteractiveMode {
		claims = followsJob(job)
	}
	if !claims || rayv1.ManagedElsewhere(job.Spec.ManagedBy) {
		return ""
	}
	return IDOnCluster(job)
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
