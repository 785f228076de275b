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

// hideForeignRayJob removes another's job from Ray's answer, so that no step follows or stops it.
func (in *inputs) hideForeignRayJob() {
	if in.Ray.Job != nil && !in.isOwnJob(in.Ray.Job) {
		in.idTaken = !rayEverHadJob(in.draft) && !in.sessionChanged()
		in.Ray.Job, in.Ray.Seen = nil, in.Ray.Seen && !in.idTaken
	}
}

// isOwnJob reports whether a job under the attempt's ID is the attempt's own. Anyone may use that
// ID, before the attempt or after its job's record has been deleted.
func (in *inputs) isOwnJob(jobInRay *ray.Job) bool {
	head, started := in.draft.Head, in.draft.RayJobInfo.StartTime
	switch owner := jobInRay.Metadata[ray.MetadataOwner]; {
	case owner != "" && owner != string(in.job.UID) && !in.restored: // Even if it began in the same second as ours.
		return false
	case in.sessionChanged() || head != nil && started != nil:
		return raystatus.Time(jobInRay.StartTime).Equal(started)
	case rayEverHadJob(in.draft):
		return true
	case in.mode.userSubmits:
		// The user is believed, unless the job is another RayJob's.
		return owner == "" && !slices.ContainsFunc(in.JobsWithSameID, followsJob)
	case in.heldInDraft():
		// It is ours if the status was lost, unless a fault-tolerant cluster has it from an earlier attempt.
		return owner == string(in.job.UID) && (in.job.Spec.JobID == "" || len(in.draft.Attempts) == 0)
	case owner != "":
		return owner == string(in.job.UID)
	case in.ownCluster != nil || in.job.Spec.JobID == "":
		return true // Nobody else uses this ID by chance.
	case head != nil && head.Marked && in.submitterState().marksJob: // Both, as Marked may lag behind an edit.
		return false
	default: // The ID was free when the session was recorded. KubeRay submits without checking that.
		olderThanRayJob := jobInRay.StartTime.Add(clockSkew).Before(in.job.CreationTimestamp.Time)
		return head != nil && head.Session != "" || !olderThanRayJob
	}
}

func (in *inputs) takenID() *failure {
	message := "RayCluster " + in.Cluster.Name + " already has another job with the ID " + in.draft.JobID
	if holder := in.idHolder(); holder != nil {
		message += ", that of RayJob " + holder.Name
	}
	return submissionFailure(message + "; choose a new spec.jobId, or leave it out")
}

// IDOnCluster names a job's cluster and ID. It is empty while the job has no ID.
func IDOnCluster(job *rayv1.RayJob) string {
	id := cmp.Or(job.Status.JobID, job.Spec.JobID)
	if id == "" {
		return ""
	}
	return cmp.Or(job.Status.RayClusterName, sourceOf(&job.Spec).fixedName) + "/" + id
}

// ClaimedID is IDOnCluster for a job that may yet submit under that ID, or has. It is empty for any other.
func ClaimedID(job *rayv1.RayJob) string {
	state := job.Status.JobDeploymentStatus
	starting := job.DeletionTimestamp == nil && (state == "" || state == rayv1.JobDeploymentStatusInitializing)
	claims := followsJob(job) || !specMode(&job.Spec).userSubmits && (starting || usesID(job))
	if !claims || rayv1.ManagedElsewhere(job.Spec.ManagedBy) {
		return ""
	}
	return IDOnCluster(job)
}

// usesID reports whether Ray may be running a RayJob's job, be it only until that has been stopped.
func usesID(job *rayv1.RayJob) bool {
	return job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning || mustStopInRay(&job.Status)
}

func followsJob(job *rayv1.RayJob) bool { return usesID(job) && job.Status.JobStatus != "" }

// idHolder returns the RayJob that has the right to this one's ID, or nil: one that uses it, or else
// an older one. Ray cannot settle that, as it tells all that start together that the ID is free.
func (in *inputs) idHolder() *rayv1.RayJob {
	for _, other := range in.JobsWithSameID {
		byAge := other.CreationTimestamp.Compare(in.job.CreationTimestamp.Time)
		if cmp.Or(byAge, cmp.Compare(other.Name, in.job.Name)) < 0 || usesID(other) {
			return other
		}
	}
	return nil
}

// planWaitForID waits until a younger job of the same ID has given way. That one may have begun
// to run before it could see this one, which the cache need not show yet.
func (in *inputs) planWaitForID() step {
	other := slices.MinFunc(in.JobsWithSameID, func(a, b *rayv1.RayJob) int { return cmp.Compare(a.Name, b.Name) })
	return step{wakeAt: in.now.Add(time.Second), blocker: raystatus.Waiting(rayv1.ReasonJobIDInUse,
		"waiting for RayJob %s, which has the same jobId, to give way", other.Name)}
}
