package plan

import (
	"fmt"
	"slices"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
)

const (
	// blip is how long Ray may fail before the status says so.
	blip = 3 * time.Second
	// quietSubmission is how long a user may take to submit before the status says so.
	quietSubmission = 10 * time.Second
	// ownSilence is how long this very process must have failed to reach Ray before it gives up.
	// An operator that has just started may not have a network yet.
	ownSilence = 15 * time.Second
)

// run follows an attempt that may have been submitted.
func (p *planner) run() {
	p.mirrorCluster()
	p.followCorrectedID()
	if p.held(p.status) && (p.headLoss() != "" || p.headUnready() || p.editNeedsCluster()) {
		p.backToStart()
		return
	}
	if p.idTaken {
		p.failForTakenID()
		return
	}
	p.absorb()
	if p.status.JobStatus.Terminal() {
		p.conclude()
		p.openGates()
		return
	}
	p.trackSilence()
	if p.job.Spec.SuspendRequested() && p.Cluster != nil {
		p.watch().LogLines = tailLines
	}
	if !p.heard(p.doubts()...) || p.owesAnotherTry() {
		p.hindrance = p.storedHindrance()
		return
	}

	loss := p.headLoss()
	if loss == "" {
		p.pinHead()
	}
	switch failure, failed := p.verdict(loss); {
	case failed:
		p.fail(failure)
	case p.job.Spec.SuspendRequested():
		p.suspend()
	default:
		p.applySubmissionEdits()
		p.driveSubmission(loss == "")
		p.provideService()
		if p.status.JobStatus == rayv1.JobStatusPending {
			p.hinder(waitingFor("JobPending", "%s", p.status.Message))
		}
	}
}

// followCorrectedID lets the user of InteractiveMode mend an ID that Ray does not know.
func (p *planner) followCorrectedID() {
	if id := p.job.Spec.JobID; p.mode() == rayv1.InteractiveMode && !p.shown() && id != p.status.JobID && validate.UsableJobID(id) {
		p.status.JobID = id
		p.Ray, p.Rivals, p.idTaken = rayquery.JobAnswer{}, nil, false
	}
}

// doubts lists the events that could end the attempt. Ray may know better: the job may have ended first.
func (p *planner) doubts() (events []string) {
	note := func(event string, happened bool) {
		if happened {
			events = append(events, event)
		}
	}
	loss := p.headLoss()
	note(loss, loss != "")
	note(p.headQuestion(), loss != "" || p.status.Head == nil)
	note("the submitter ended", p.submitter().ended)
	note("the deadline passed", p.passed(p.job.Spec.ActiveDeadlineSeconds))
	note("suspended", p.job.Spec.SuspendRequested())
	note(fmt.Sprint("edit ", p.job.Generation), p.submissionOpen() && slices.ContainsFunc(p.editedFields(), shapesSubmission))
	note("Ray is silent", p.silentTooLong())
	note("the user has not submitted", p.userTooLate())
	return events
}

// owesAnotherTry keeps one failed call from letting a deadline or a suspension undo a finished job.
func (p *planner) owesAnotherTry() bool {
	interrupted := p.job.Spec.SuspendRequested() || p.passed(p.job.Spec.ActiveDeadlineSeconds)
	return interrupted && !p.answered() && (p.headLoss() == "" || p.headMayReturn()) && !p.reached(p.Ray.FailingSince.Add(ownSilence))
}

// verdict says whether the attempt has failed, although Ray has given no result.
func (p *planner) verdict(headLoss string) (_ failure, failed bool) {
	unknown := p.answered() && p.Ray.Unknown()
	awaitingHead := p.headMayReturn() && !p.answered() && !p.silentTooLong()
	submitter := p.submitter()

	switch spec := &p.job.Spec; {
	case p.passed(spec.ActiveDeadlineSeconds):
		return p.outOfTime(rayv1.ReasonDeadlineExceeded, "activeDeadlineSeconds", *spec.ActiveDeadlineSeconds), true
	case headLoss != "" && !awaitingHead && (!p.driverOutlivedHead() || p.silentTooLong()):
		return failure{rayv1.ReasonHeadLost, "the job was lost with its head: " + headLoss}, true
	case unknown && (p.shown() || p.Ray.Seen):
		return failure{rayv1.ReasonJobLost, "Ray no longer knows the job: its head restarted, or its record was deleted"}, true
	case p.Ray.Rejection != "":
		return failure{rayv1.ReasonSubmissionFailed, "Ray refused the job: " + p.Ray.Rejection}, true
	case unknown && submitter.failure != "":
		return failure{rayv1.ReasonSubmissionFailed, "the submitter failed before Ray had the job: " + submitter.failure}, true
	case unknown && submitter.ended:
		return failure{rayv1.ReasonAppFailed, "the submitter ended without submitting a job with the ID " + p.status.JobID}, true
	case unknown && p.userTooLate():
		return failure{rayv1.ReasonSubmissionFailed, "Ray has no job with the ID " + p.status.JobID}, true
	case unknown && p.silentTooLong():
		return failure{rayv1.ReasonSubmissionFailed, "Ray has not accepted the job: " + p.Ray.Error}, true
	case p.silentTooLong() && p.headUnready(): // A dead node's pods are evicted only later.
		return failure{rayv1.ReasonHeadLost, "the job was lost with its head, which is not ready and does not answer: " + p.Ray.Error}, true
	case p.silentTooLong():
		return failure{rayv1.ReasonStatusCheckTimeoutExceeded,
			fmt.Sprintf("Ray has not answered for %v: %s", p.settings.StatusTimeout, p.Ray.Error)}, true
	}
	return failure{}, false
}

// trackSilence stores since when Ray has not answered, so that a restart does not reset the timeout.
func (p *planner) trackSilence() {
	switch since := &p.status.JobStatusCheckFailureStartTime; {
	case p.Ray.TriedAt.IsZero():
	case !p.Ray.Failing():
		*since = nil
	case *since != nil || p.reached(p.Ray.FailingSince.Add(min(blip, p.settings.StatusTimeout))):
		if *since == nil {
			*since = raystatus.Time(p.Ray.FailingSince)
		}
		p.hindrance = waitingFor("RayUnreachable", "Ray does not answer: %s", p.Ray.Error)
	}
}

func (p *planner) silentTooLong() bool {
	since, timeout := p.status.JobStatusCheckFailureStartTime, p.settings.StatusTimeout
	return since != nil && p.Ray.Failing() &&
		p.reached(since.Add(timeout)) && p.reached(p.Ray.FailingSince.Add(min(ownSilence, timeout)))
}

func (p *planner) userTooLate() bool {
	pinned := p.status.Head
	return p.mode() == rayv1.InteractiveMode && !p.shown() && pinned != nil && p.reached(pinned.Since.Add(p.settings.StatusTimeout))
}

// driveSubmission moves the job towards Ray, and keeps a submitter on its log.
func (p *planner) driveSubmission(headLives bool) {
	allowed := headLives && p.maySubmit()
	if headLives {
		p.endHold()
	}
	switch p.mode() {
	case rayv1.HTTPMode:
		if !allowed {
			return
		}
		if submission, err := manifest.Submission(p.job); err == nil {
			p.watch().Submit, p.watch().Session = &submission, p.status.Head.Session
		}
	case rayv1.SidecarMode:
		if allowed && manifest.AwaitsRelease(&p.Cluster.Spec.HeadGroupSpec.Template.Spec) {
			p.release(p.head())
		}
	case rayv1.K8sJobMode:
		p.driveSubmitterJob(headLives, allowed)
	case rayv1.InteractiveMode:
		if head := p.status.Head; p.Ray.Unknown() && head != nil && p.reached(head.Since.Add(quietSubmission)) {
			p.hinder(waitingFor("JobNotSubmitted", "waiting for a job with the ID %s to be submitted", p.status.JobID))
		}
	}
}

// provideService keeps a Service of a name that outlasts attempts. The job does not depend on it.
func (p *planner) provideService() {
	if !p.ownsCluster() || p.job.Spec.SelectsCluster() || p.Cluster.DeletionTimestamp != nil {
		return
	}
	service := manifest.StableHeadService(rayv1.KindRayJob, p.job, p.Cluster, p.head(), p.settings.Manifest)
	writes, err := dependent.Sync(p.Service, service)
	if err != nil {
		p.hinder(waitingFor("ServiceNameTaken", "%v", err))
	}
	p.write(writes...)
}
