package ops

import (
	"slices"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/quarantine"
	"github.com/remora-ray/remora/internal/user/view"
)

// Action is something that a user does to an object.
type Action string

// The actions.
const (
	Scale         Action = "scale"
	Suspend       Action = "suspend"
	Resume        Action = "resume"
	Stop          Action = "stop"
	RunAgain      Action = "run-again"
	PauseUpgrade  Action = "pause-upgrade"
	ResumeUpgrade Action = "resume-upgrade"
	Delete        Action = "delete"
	OpenDashboard Action = "open-dashboard"
)

// Actions lists what can be done to objects of a kind.
func Actions(kind view.Kind) []Action {
	return map[view.Kind][]Action{
		view.Cluster: {OpenDashboard, Scale, Suspend, Resume, Delete},
		view.Job:     {OpenDashboard, Stop, RunAgain, Suspend, Resume, Delete},
		view.Service: {OpenDashboard, PauseUpgrade, ResumeUpgrade, Suspend, Resume, Delete},
		view.CronJob: {Suspend, Resume, Delete},
		view.Pool:    {Delete},
	}[kind]
}

// Check returns a RefusedError if the action does not apply to the object as it is now.
func (a Action) Check(object client.Object) error {
	if reason := a.whyNot(object); reason != "" {
		return view.Refuse("%s %s", view.RefOf(object), reason)
	}
	return nil
}

// whyNot completes a sentence that begins with the object's name.
func (a Action) whyNot(object client.Object) string {
	switch {
	case !slices.Contains(Actions(view.RefOf(object).Kind), a):
		return "is not of a kind that has the action " + string(a)
	case object.GetDeletionTimestamp() != nil:
		return "is being deleted"
	case a == Delete:
		return ""
	case quarantine.Problem(object) != "":
		return "cannot be read: " + quarantine.Problem(object)
	case a == OpenDashboard:
		return whyNotOpenDashboard(object)
	case a == Suspend || a == Resume:
		return whyNotSuspendOrResume(object, a == Suspend)
	}
	switch object := object.(type) {
	case *rayv1.RayCluster:
		if len(object.Spec.WorkerGroupSpecs) == 0 {
			return "has no worker group"
		}
	case *rayv1.RayJob:
		return whyNotStopOrRunAgain(object, a)
	case *rayv1.RayService:
		return whyNotPauseOrResume(object, a == PauseUpgrade)
	}
	return ""
}

func whyNotOpenDashboard(object client.Object) string {
	switch summary := view.Summarize(object); {
	case summary.Health == view.Paused && view.Suspended(object):
		return "is suspended"
	case summary.Kind != view.Cluster && len(summary.Clusters) == 0:
		return "has no cluster yet"
	case summary.Kind == view.Cluster && !view.HasCondition(object, rayv1.ConditionHeadPodReady):
		return "has no head that is ready"
	}
	return ""
}

func whyNotSuspendOrResume(object client.Object, suspend bool) string {
	job, isJob := object.(*rayv1.RayJob)
	switch owner := view.OwnerOf(object); {
	case suspend && view.Suspended(object):
		return "is suspended already"
	case !suspend && !view.Suspended(object):
		return "is not suspended"
	case isJob && job.Status.JobDeploymentStatus.Finished():
		return "has ended"
	case suspend && owner != nil && owner.Kind == view.Pool:
		return "is part of the stock of " + owner.String() + "; scale that instead"
	case suspend && owner != nil && !isJob:
		return "belongs to " + owner.String() + "; suspend that instead"
	case view.InQueue(object) && view.RefOf(object).Kind != view.CronJob:
		return "is in the queue " + view.QueueOf(object) + ", so Kueue decides when it runs"
	case !isJob || !suspend:
		return ""
	case job.Spec.SelectsCluster():
		return "runs on a shared cluster, so it can be stopped but not suspended"
	case job.Spec.Mode() == rayv1.InteractiveMode && job.Spec.JobID != "":
		return "was submitted from a user's machine, so it could not start again; stop it instead"
	case !job.Spec.Suspendable():
		return "needs spec.shutdownAfterJobFinishes to be suspended"
	}
	return ""
}

func whyNotStopOrRunAgain(job *rayv1.RayJob, action Action) string {
	switch state := job.Status.JobDeploymentStatus; {
	case action == RunAgain && job.Spec.Mode() == rayv1.InteractiveMode:
		return "was submitted from a user's machine; submit it again from there"
	case action == RunAgain && !state.Finished():
		return "has not ended"
	case action == RunAgain:
		return ""
	// The operator gives up on a silent dashboard without stopping the job.
	case state.Finished() && job.Status.Reason != rayv1.ReasonStatusCheckTimeoutExceeded,
		job.Status.JobStatus.Terminal() && !mayRetry(job):
		return "has ended"
	case state == rayv1.JobDeploymentStatusValidationFailed:
		return "is invalid, so there is nothing to stop; delete it instead"
	}
	return ""
}

// mayRetry reports whether another attempt may follow one that has ended in Ray.
func mayRetry(job *rayv1.RayJob) bool {
	if state := job.Status.JobDeploymentStatus; state != rayv1.JobDeploymentStatusRunning {
		return !state.Finished()
	}
	return job.Status.JobStatus == rayv1.JobStatusFailed && ptr.Deref(job.Spec.BackoffLimit, 0) > 0
}

func whyNotPauseOrResume(service *rayv1.RayService, pause bool) string {
	switch {
	case pause && view.UpgradePaused(service):
		return "has its upgrades paused already"
	case !pause && !view.UpgradePaused(service):
		return "has no paused upgrade"
	}
	return ""
}
