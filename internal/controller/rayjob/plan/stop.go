package plan

import (
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
)

// deletionPatience is how long a deleted RayJob stays, at most, while Ray is asked to stop its job.
const deletionPatience = 15 * time.Second

// stopAbandonedJob stops the job of an attempt that the operator ended, and records how it went.
// It reports whether Ray is about to give that result.
func (p *planner) stopAbandonedJob() (stopping bool) {
	status := p.status
	// A job whose dashboard merely went silent may be healthy, and is worth more running.
	if status.Head == nil || status.Reason == rayv1.ReasonStatusCheckTimeoutExceeded {
		return false
	}
	job := p.rayJob()
	if p.Cluster == nil || job == nil && p.sessionChanged() {
		status.Head = nil
		return false
	}
	if job != nil && !status.JobStatus.Terminal() {
		verdict := status.Message
		p.absorb()
		status.Message = verdict
	}
	p.watch().Stop = true

	switch {
	case job != nil && job.Status.Terminal():
		if !p.tailFetched() {
			return true
		}
		p.recordResult()
	case p.Ray.Failing() && p.reached(status.EndTime.Add(p.settings.StatusTimeout)) && p.reached(p.Ray.FailingSince.Add(ownSilence)):
	case p.Ray.Unknown() && !p.Ray.Failing() && p.reached(status.EndTime.Add(logPatience)) && p.heard("no submitter is left"):
	default:
		return p.shown() && !p.Ray.Failing() && !p.Ray.Unknown()
	}
	status.Head, p.plan.Query = nil, nil
	return false
}

// retireSubmitter ends a submitter that has nothing left to do, and reports whether it may yet print
// more of the log.
func (p *planner) retireSubmitter() (printing bool) {
	status, submitter := p.status, p.submitter()
	followsLiveJob := status.Reason == rayv1.ReasonStatusCheckTimeoutExceeded && p.shown()
	hasOwnWork := status.Reason == rayv1.ReasonGracePeriodExceeded && !submitter.ours
	if !submitter.busy || followsLiveJob || hasOwnWork {
		return false
	}
	lost := status.Reason == rayv1.ReasonHeadLost || status.Reason == rayv1.ReasonJobLost
	couldSubmit := !p.shown() || lost && (!submitter.ours || manifest.HasOwnSubmitter(&p.job.Spec))
	if couldSubmit || p.reached(status.EndTime.Add(logPatience)) {
		p.endSubmitter()
		return false
	}
	if job := p.submitterJob(); job != nil && lost {
		p.forbidRetries(job) // Another pod would find no log, and `kubectl logs` would show that one.
	}
	return status.Reason == rayv1.ReasonDeadlineExceeded
}

// readyToGo stops the job of a deleted RayJob, and reports whether that is done or hopeless.
func (p *planner) readyToGo() bool {
	status := p.status
	started := status.Head != nil || p.shown() || status.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning
	if !started || status.JobStatus.Terminal() || p.Cluster == nil || p.head() == nil {
		return true
	}
	// On a shared cluster, a submitter that outlived the RayJob could start a job that nobody owns.
	unsubmitted := !p.shown() && !p.ownsCluster() && p.rayJob() == nil
	if job := p.submitterJob(); unsubmitted && job != nil && job.DeletionTimestamp == nil {
		p.write(change.Delete(job).Because("the RayJob is being deleted"))
	}
	couldSubmit := unsubmitted && p.liveSubmitterPod() != nil

	p.watch().Stop = !p.sessionChanged()
	question := "deleted"
	if couldSubmit {
		question = "deleted, with a submitter left"
	}
	heard := p.heard(question)
	if p.reached(p.job.DeletionTimestamp.Add(deletionPatience)) && (heard || p.reached(p.plan.PollRequest.Since.Add(deletionPatience))) {
		return true
	}
	// A RayJob of the same ID may come next, and must not take a job that is stopping for its own.
	if job := p.rayJob(); job != nil && job.Status.Terminal() {
		return true
	}
	// A cluster of the job's own goes with it, so one try is enough.
	return heard && (p.ownsCluster() || p.answered() && p.rayJob() == nil && !couldSubmit)
}
