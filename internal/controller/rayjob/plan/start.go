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
// Its step always has a draft of its own.
func (in *inputs) planNewAttempt() step {
	status, spec := in.draft.DeepCopy(), &in.job.Spec
	switch turn := in.planSweepTurn(); {
	case in.stopRequested() && status.RayClusterName == "":
		return in.planStopped()
	// It stays Suspended even if its spec has become invalid, unless the fault is in suspend itself.
	case spec.SuspendApplies() && status.JobDeploymentStatus == rayv1.JobDeploymentStatusSuspended:
	case in.specBlocker != nil:
		setState(status, rayv1.JobDeploymentStatusValidationFailed, rayv1.ReasonJobValidationFailed,
			in.specBlocker.Message)
	case status.RayClusterName != "":
		recoverOverwrittenState(status)
	case in.suspendedByKueue():
		return combine(step{draft: status}, in.planKueueRelease())
	case spec.SuspendApplies():
		setState(status, rayv1.JobDeploymentStatusSuspended, "", "")
	case turn.blocker != nil:
		setState(status, rayv1.JobDeploymentStatusNew, "", "")
		return combine(step{draft: status}, turn)
	default:
		setState(status, rayv1.JobDeploymentStatusInitializing, "", "")
		status.StartTime = raystatus.Time(in.now)
		status.RayClusterName, status.JobID = in.source.newName(in), in.newJobID()
		in.recordSpec(status)
		s := step{draft: status, events: append(in.schedulerWarnings(), in.shellWarnings(in.source.template)...)}
		if spec.Pool() != "" {
			s.blocker = in.poolBlocker()
		}
		return s
	}
	return step{draft: status}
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

// newJobID returns the ID of a new attempt. In InteractiveMode it is empty until the user has submitted.
// On a shared cluster, though, spec.jobId is taken at once, to check that it is not another RayJob's.
func (in *inputs) newJobID() string {
	if !specMode(&in.job.Spec).userSubmits {
		return in.specOrRandomID()
	}
	if in.source.shared && validate.UsableJobID(in.job.Spec.JobID) {
		return in.job.Spec.JobID
	}
	return ""
}

func (in *inputs) specOrRandomID() string {
	return cmp.Or(in.job.Spec.JobID, in.job.Name+"-"+in.IDSuffix)
}

func (in *inputs) withJobID(id string) *inputs {
	return in.withChanges(func(status *rayv1.RayJobStatus) { status.JobID = id })
}

// planCluster asks the source for the attempt's cluster.
func (in *inputs) planCluster() step {
	if in.specBlocker != nil {
		return step{}
	}
	return in.source.planAcquire(in)
}

// planStart moves an attempt whose cluster exists towards Running.
func (in *inputs) planStart() step {
	if in.specBlocker != nil {
		return step{draft: in.draft}
	}
	return combine(step{draft: in.draft}, in.mode.planStart(in))
}

// planRunWhenReady moves on to Running once the cluster is ready, and its head has been polled for the ID.
func (in *inputs) planRunWhenReady() step {
	switch blocker, poll := in.startBlocker(), in.freshPoll(pollCauses{head: in.headRun()}); {
	case blocker != nil:
		return step{blocker: blocker}
	case in.draft.JobID == "": // It began in InteractiveMode, and was edited before a cluster's label froze the mode.
		return step{draft: in.withJobID(in.specOrRandomID()).draft}
	case in.earlySubmitterUnusable():
		return in.planSubmitterDeletion("it failed or became outdated before the job was submitted")
	case len(in.JobsWithSameID) > 0:
		return in.planWaitForID()
	case poll.pending:
		return step{poll: poll}
	case in.idTaken:
		return combine(step{poll: poll}, in.planFailure(in.takenID()))
	default:
		return combine(step{poll: poll}, in.planRunning(poll))
	}
}

// planRunning pins the attempt to the present head, and makes it Running.
func (in *inputs) planRunning(poll *poll) step {
	s := step{draft: in.draft.DeepCopy()}
	in.pinHead(s.draft, poll)
	if head := s.draft.Head; head != nil {
		head.Held, head.Marked = in.heldInDraft(), in.submitterState().marksJob
		in.endHoldIfSafe(head, poll)
	}
	s.draft.JobDeploymentStatus, s.draft.DashboardURL = rayv1.JobDeploymentStatusRunning, in.dashboardURL()
	if in.source.template == nil { // Otherwise planNewAttempt has warned.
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

func (in *inputs) dashboardURL() string {
	return manifest.DashboardAddress(in.Cluster, in.settings.Manifest)
}
