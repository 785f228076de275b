package plan

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/kuberay"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
)

const reasonClusterStarting = "ClusterStarting"

var clusterStarting = raystatus.Waiting(reasonClusterStarting, "waiting for the cluster to start")

// planNewAttempt names the cluster and the ID of a new attempt, unless the job is invalid or suspended.
// Its step always has a status of its own.
func (in *inputs) planNewAttempt() step {
	status, spec := in.status.DeepCopy(), &in.job.Spec
	switch {
	case spec.SuspendApplies() && status.JobDeploymentStatus == rayv1.JobDeploymentStatusSuspended:
	case in.invalid != nil:
		setState(status, rayv1.JobDeploymentStatusValidationFailed, rayv1.ReasonJobValidationFailed, in.invalid.Message)
	case status.RayClusterName != "":
		recoverOverwrittenState(status)
	case spec.Suspend:
		setState(status, rayv1.JobDeploymentStatusSuspended, "", "")
	default:
		setState(status, rayv1.JobDeploymentStatusInitializing, "", "")
		status.StartTime = raystatus.Time(in.now)
		status.RayClusterName, status.JobID = in.newClusterName(), in.newJobID()
		in.recordSpec(status)
		return step{status: status, events: append(in.schedulerWarnings(), in.shellWarnings(in.source.template())...)}
	}
	return step{status: status}
}

func setState(status *rayv1.RayJobStatus, state rayv1.JobDeploymentStatus, reason, message string) {
	status.JobDeploymentStatus, status.Reason, status.Message = state, reason, message
}

// recoverOverwrittenState is for an attempt that KubeRay began, and then marked as ValidationFailed.
func recoverOverwrittenState(status *rayv1.RayJobStatus) {
	setState(status, kuberay.OverwrittenState(status), "", "")
	if status.JobDeploymentStatus == rayv1.JobDeploymentStatusFailed {
		status.Reason, status.Message = rayv1.ReasonUnknown, "the job failed, and KubeRay overwrote why"
		if status.JobStatus == rayv1.JobStatusFailed {
			status.Reason = rayv1.ReasonAppFailed
		}
	}
}

func (in *inputs) newClusterName() string {
	return cmp.Or(in.source.fixedName(), in.job.Name+"-"+in.ClusterSuffix)
}

// newJobID is empty if the user submits, but for an ID that a shared cluster may already have.
func (in *inputs) newJobID() string {
	if !specTraits(&in.job.Spec).userSubmits {
		return in.specOrRandomID()
	}
	if in.source.shared() && validate.UsableJobID(in.job.Spec.JobID) {
		return in.job.Spec.JobID
	}
	return ""
}

func (in *inputs) specOrRandomID() string {
	return cmp.Or(in.job.Spec.JobID, in.job.Name+"-"+in.IDSuffix)
}

// planCluster gets the attempt's cluster, which does not exist.
func (in *inputs) planCluster() step {
	if in.invalid != nil {
		return step{}
	}
	return in.source.planAcquire(in)
}

// planStart moves an attempt whose cluster exists towards Running.
func (in *inputs) planStart() step {
	if in.invalid != nil {
		return step{status: in.status}
	}
	return combine(step{status: in.status}, in.mode.planStart(in))
}

// planRunWhenReady moves on to Running once the cluster is ready, and its head has been polled for the ID.
func (in *inputs) planRunWhenReady() step {
	switch blocker, poll := in.startBlocker(), in.requireFreshPoll(pollCauses{head: in.headRun()}); {
	case blocker != nil:
		return step{blocker: blocker}
	case in.status.JobID == "": // The mode was edited before there was a cluster to fix it.
		return step{status: in.with(func(status *rayv1.RayJobStatus) { status.JobID = in.specOrRandomID() }).status}
	case in.earlySubmitterUnusable():
		return in.planSubmitterDeletion("it failed or became outdated before the job was submitted")
	case len(in.Rivals) > 0:
		return in.planWaitForRival()
	case !poll.finished:
		return step{poll: poll}
	case in.idTaken:
		return combine(step{poll: poll}, in.planFailure(in.takenID()))
	default:
		return combine(step{poll: poll}, in.planRunning(poll.answered))
	}
}

// planRunning pins the attempt to the present head, and makes it Running. answered is as in poll.
func (in *inputs) planRunning(answered bool) step {
	s := step{status: in.status.DeepCopy()}
	in.pinHead(s.status, answered)
	if head := s.status.Head; head != nil {
		head.Held, head.Marked = in.held(), in.submitter().marksJob
		in.endHoldIfSafe(head, answered)
	}
	s.status.JobDeploymentStatus, s.status.DashboardURL = rayv1.JobDeploymentStatusRunning, in.dashboardURL()
	if in.source.template() == nil { // Otherwise planNewAttempt has warned.
		s.events = in.shellWarnings(&in.Cluster.Spec)
	}
	return s
}

// startBlocker returns why the cluster is not ready for the job, or nil. It is the same in every mode.
func (in *inputs) startBlocker() *raystatus.Blocker {
	cluster, head, minimum := &in.Cluster.Status, in.head(), in.job.Spec.MinReadyWorkers
	enoughWorkers := minimum == nil && cluster.State == rayv1.ClusterStateReady ||
		minimum != nil && cluster.ReadyWorkerReplicas >= *minimum
	headReady := head != nil && head.DeletionTimestamp == nil && raypod.Ready(head) && !rayHasExited(head)

	switch stalled := meta.FindStatusCondition(cluster.Conditions, rayv1.ConditionStalled); {
	case in.Cluster.DeletionTimestamp != nil:
		return raystatus.Waiting("ClusterDeleting", "RayCluster %s is being deleted", in.Cluster.Name)
	case headReady && enoughWorkers && !rayspec.AuthPending(in.Cluster):
		return nil
	case stalled != nil && stalled.Status == metav1.ConditionTrue:
		return raystatus.Stalled(stalled.Reason, "%s", cmp.Or(cluster.Cause, stalled.Message))
	case cluster.Cause != "":
		return raystatus.Waiting(reasonClusterStarting, "%s", cluster.Cause)
	case headReady && minimum != nil:
		return raystatus.Waiting(reasonClusterStarting,
			"%d workers are ready; spec.minReadyWorkers is %d", cluster.ReadyWorkerReplicas, *minimum)
	default:
		return clusterStarting
	}
}

func (in *inputs) copyClusterStatus(status *rayv1.RayJobStatus) {
	if in.Cluster != nil {
		status.RayClusterStatus = *in.Cluster.Status.DeepCopy()
	}
}

func (in *inputs) dashboardURL() string {
	return manifest.DashboardAddress(in.Cluster, in.settings.Manifest)
}
