package ops

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/quarantine"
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
func Actions(kind Kind) []Action {
	return map[Kind][]Action{
		Cluster: {OpenDashboard, Scale, Suspend, Resume, Delete},
		Job:     {OpenDashboard, Stop, RunAgain, Suspend, Resume, Delete},
		Service: {OpenDashboard, PauseUpgrade, ResumeUpgrade, Suspend, Resume, Delete},
		CronJob: {Suspend, Resume, Delete},
	}[kind]
}

// Check returns a RefusedError if the action does not apply to the object as it is now.
func (a Action) Check(object client.Object) error {
	if reason := a.objection(object); reason != "" {
		return refuse("%s %s", RefOf(object), reason)
	}
	return nil
}

// objection completes a sentence that begins with the object's name.
func (a Action) objection(object client.Object) string {
	switch {
	case !slices.Contains(Actions(RefOf(object).Kind), a):
		return "is not of a kind that has the action " + string(a)
	case object.GetDeletionTimestamp() != nil:
		return "is being deleted"
	case a == Delete:
		return ""
	case quarantine.Problem(object) != "":
		return "cannot be read: " + quarantine.Problem(object)
	case a == OpenDashboard:
		return dashboardObjection(object)
	case a == Suspend || a == Resume:
		return suspensionObjection(object, a == Suspend)
	}
	switch object := object.(type) {
	case *rayv1.RayCluster:
		if len(object.Spec.WorkerGroupSpecs) == 0 {
			return "has no worker group"
		}
	case *rayv1.RayJob:
		return jobObjection(object, a)
	case *rayv1.RayService:
		return upgradeObjection(object, a == PauseUpgrade)
	}
	return ""
}

func dashboardObjection(object client.Object) string {
	switch summary := Summarize(object); {
	case summary.Health == Paused && Suspended(object):
		return "is suspended"
	case summary.Kind != Cluster && len(summary.Clusters) == 0:
		return "has no cluster yet"
	}
	if cluster, ok := object.(*rayv1.RayCluster); ok && !meta.IsStatusConditionTrue(cluster.Status.Conditions, rayv1.ConditionHeadPodReady) {
		return "has no head that is ready"
	}
	return ""
}

// Suspended reports whether an object's spec asks for suspension.
func Suspended(object client.Object) bool {
	switch object := object.(type) {
	case *rayv1.RayCluster:
		return ptr.Deref(object.Spec.Suspend, false)
	case *rayv1.RayJob:
		return object.Spec.Suspend
	case *rayv1.RayService:
		return object.Spec.Suspend
	case *rayv1.RayCronJob:
		return object.Spec.Suspend
	}
	return false
}

func suspensionObjection(object client.Object, suspend bool) string {
	job, isJob := object.(*rayv1.RayJob)
	switch owner := ownerOf(object); {
	case suspend && Suspended(object):
		return "is suspended already"
	case !suspend && !Suspended(object):
		return "is not suspended"
	case isJob && job.Status.JobDeploymentStatus.Finished():
		return "has ended"
	case suspend && owner != nil && !isJob:
		return "belongs to " + owner.String() + "; suspend that instead"
	case queueOf(object) != "" && RefOf(object).Kind != CronJob:
		return "is in the queue " + queueOf(object) + ", so Kueue decides when it runs"
	case !isJob || !suspend:
		return ""
	case job.Spec.SelectsCluster():
		return "runs on a shared cluster, so it can be stopped but not suspended"
	case job.Spec.Mode() == rayv1.InteractiveMode && job.Spec.JobID != "":
		return "was submitted from a user's machine, so it could not start again; stop it instead"
	case !job.Spec.ShutdownAfterJobFinishes:
		return "needs spec.shutdownAfterJobFinishes to be suspended"
	}
	return ""
}

func jobObjection(job *rayv1.RayJob, action Action) string {
	switch state := job.Status.JobDeploymentStatus; {
	case action == RunAgain && job.Spec.Mode() == rayv1.InteractiveMode:
		return "was submitted from a user's machine; submit it again from there"
	case action == RunAgain && !state.Finished():
		return "has not ended"
	case action == RunAgain:
		return ""
	// The operator gives up on a silent dashboard without stopping the job.
	case job.Status.JobStatus.Terminal(), state.Finished() && job.Status.Reason != rayv1.ReasonStatusCheckTimeoutExceeded:
		return "has ended"
	case state != rayv1.JobDeploymentStatusRunning && !state.Finished():
		return "has not started, so Ray has nothing to stop; delete it instead"
	}
	return ""
}

func upgradeObjection(service *rayv1.RayService, pause bool) string {
	switch {
	case pause && upgradePaused(service):
		return "has its upgrades paused already"
	case !pause && !upgradePaused(service):
		return "has no paused upgrade"
	}
	return ""
}
