package plan

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/kuberay"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
)

// begin handles a job that has no attempt under way.
func (p *planner) begin() {
	status, spec := p.status, &p.job.Spec
	switch {
	case spec.SuspendRequested() && status.JobDeploymentStatus == rayv1.JobDeploymentStatusSuspended:
	case p.invalid != nil:
		status.JobDeploymentStatus = rayv1.JobDeploymentStatusValidationFailed
		status.Reason, status.Message = rayv1.ReasonJobValidationFailed, p.invalid.message
	case status.RayClusterName != "":
		status.JobDeploymentStatus, status.Reason, status.Message = kuberay.OverwrittenState(status), "", ""
		if status.JobDeploymentStatus == rayv1.JobDeploymentStatusFailed {
			status.Reason, status.Message = rayv1.ReasonUnknown, "the job failed, and KubeRay overwrote why"
			if status.JobStatus == rayv1.JobStatusFailed {
				status.Reason = rayv1.ReasonAppFailed
			}
		}
	case spec.Suspend:
		status.JobDeploymentStatus, status.Reason, status.Message = rayv1.JobDeploymentStatusSuspended, "", ""
	default:
		status.JobDeploymentStatus, status.Reason, status.Message = rayv1.JobDeploymentStatusInitializing, "", ""
		status.StartTime = raystatus.Time(p.now)
		status.RayClusterName, status.JobID = p.newClusterName(), p.newJobID()
		p.recordSpec()
		p.warnOfScheduler()
		if !spec.SelectsCluster() {
			p.warnOfShell(spec.RayClusterSpec)
		}
	}
}

func (p *planner) newClusterName() string {
	return cmp.Or(p.job.Spec.ClusterSelector[rayv1.LabelCluster], p.job.Name+"-"+p.ClusterSuffix)
}

// newJobID is empty in InteractiveMode, but for an ID that a shared cluster may already have.
func (p *planner) newJobID() string {
	switch spec := &p.job.Spec; {
	case spec.Mode() != rayv1.InteractiveMode:
		return cmp.Or(spec.JobID, p.job.Name+"-"+p.IDSuffix)
	case spec.SelectsCluster() && validate.UsableJobID(spec.JobID):
		return spec.JobID
	default:
		return ""
	}
}

// initialize brings up the cluster, and moves on once the start rule holds.
func (p *planner) initialize() {
	switch {
	case p.interrupted():
	case p.invalid == nil && p.held(p.status) && len(p.editedFields()) > 0:
		p.applyEdits()
	case p.Cluster == nil:
		p.provideCluster()
	default:
		p.mirrorCluster()
		p.awaitStart()
	}
}

func (p *planner) awaitStart() {
	interactive, waiting := p.mode() == rayv1.InteractiveMode, p.startRule()
	switch {
	case !interactive && p.idHolder() != nil: // Whatever else this job waits for, as the holder waits for it.
		p.failForTakenID()
	case p.invalid != nil:
	case p.sidecarUnusable():
		p.replaceCluster()
	case p.mode() == rayv1.SidecarMode && p.sidecarEndedEarly():
		p.holdHead()
		p.startRunning()
	case waiting != nil:
		p.hindrance = *waiting
		p.prepareSubmitter()
	case interactive:
		p.startWaiting()
	case p.status.JobID == "": // The mode was edited before there was a cluster to fix it.
		p.status.JobID = cmp.Or(p.job.Spec.JobID, p.job.Name+"-"+p.IDSuffix)
	case p.earlySubmitterSpent():
		p.deleteSubmitter()
	case len(p.Rivals) > 0:
		p.awaitRival()
	case !p.heard(p.headQuestion()):
	case p.idTaken:
		p.failForTakenID()
	default:
		p.holdHead()
		p.startRunning()
	}
}

// startWaiting asks the user to submit, unless spec.jobId names another RayJob's job.
func (p *planner) startWaiting() {
	switch id := p.newJobID(); {
	case p.job.Spec.SelectsCluster() && p.status.JobID != id:
		p.status.JobID = id
	case p.status.JobID != "" && !p.heard(p.headQuestion()):
	case p.idTaken:
		p.failForTakenID()
	default:
		p.status.DashboardURL = p.dashboardURL()
		p.status.JobDeploymentStatus = rayv1.JobDeploymentStatusWaiting
		p.awaitUser()
	}
}

func (p *planner) startRunning() {
	p.status.DashboardURL = p.dashboardURL()
	p.status.JobDeploymentStatus = rayv1.JobDeploymentStatusRunning
	if p.job.Spec.SelectsCluster() {
		p.warnOfShell(&p.Cluster.Spec)
	}
}

// awaitUser waits for the ID of a job that the user submits.
func (p *planner) awaitUser() {
	p.mirrorCluster()
	switch {
	case p.editLeavesWaiting():
		p.invalid = nil
		p.backToStart()
	case validate.UsableJobID(p.job.Spec.JobID): // Before any deadline: the job may have run while the operator was away.
		p.status.JobID = p.job.Spec.JobID
		p.status.JobDeploymentStatus = rayv1.JobDeploymentStatusRunning
	case p.interrupted():
	case p.Cluster == nil:
		p.provideCluster()
	default:
		p.hindrance = waitingFor("WaitingForJobID", "submit the job to Ray, then set spec.jobId")
	}
}

// interrupted ends an attempt that is suspended or out of time before anything was submitted.
func (p *planner) interrupted() bool {
	switch spec := &p.job.Spec; {
	case spec.SuspendRequested():
		p.suspend()
	case p.passed(spec.ActiveDeadlineSeconds):
		p.fail(p.outOfTime(rayv1.ReasonDeadlineExceeded, "activeDeadlineSeconds", *spec.ActiveDeadlineSeconds))
	case p.passed(spec.PreRunningDeadlineSeconds):
		p.fail(p.outOfTime(rayv1.ReasonPreRunningDeadlineExceeded, "preRunningDeadlineSeconds", *spec.PreRunningDeadlineSeconds))
	default:
		return false
	}
	return true
}

func (p *planner) outOfTime(reason, field string, seconds int32) failure {
	message := fmt.Sprintf("the %d s of spec.%s have passed", seconds, field)
	if cause := p.job.Status.Cause; cause != "" {
		message += "; the job was held up by: " + cause
	}
	return failure{reason, message}
}

func (p *planner) provideCluster() {
	switch selected := p.job.Spec.ClusterSelector[rayv1.LabelCluster]; {
	case p.invalid != nil:
	case selected != "":
		p.hindrance = stuck(rayv1.ReasonClusterNotFound, "RayCluster %s does not exist", selected)
		if p.job.Status.Cause != p.hindrance.message {
			p.announce(change.Warning("Validate", rayv1.ReasonClusterNotFound, "%s", p.hindrance.message))
		}
	case p.oldPodsLeft():
		p.hindrance = removingCluster
	default:
		p.hindrance = clusterStarting
		p.create(manifest.JobCluster(p.job, p.submitterOptions(p.job.Spec.RayClusterSpec)))
	}
}

// create takes the result of a builder. Those fail only on specs that validation refuses.
func (p *planner) create(object change.Object, err error) {
	if err != nil {
		p.hindrance = stuck(rayv1.ReasonInvalidJobSpec, "%v", err)
		return
	}
	p.write(change.Create(object))
}

var clusterStarting = waitingFor("ClusterStarting", "waiting for the cluster to start")

// startRule returns what the job has to wait for, or nil. It is the same in every mode.
func (p *planner) startRule() *hindrance {
	cluster, head := &p.Cluster.Status, p.head()
	enoughWorkers := cluster.State == rayv1.ClusterStateReady
	if minimum := p.job.Spec.MinReadyWorkers; minimum != nil {
		enoughWorkers = cluster.ReadyWorkerReplicas >= *minimum
	}
	headReady := head != nil && head.DeletionTimestamp == nil && raypod.Ready(head) && !rayHasExited(head)
	stalled := meta.FindStatusCondition(cluster.Conditions, rayv1.ConditionStalled)

	switch {
	case p.Cluster.DeletionTimestamp != nil:
		return new(waitingFor("ClusterDeleting", "RayCluster %s is being deleted", p.Cluster.Name))
	case headReady && enoughWorkers && !rayspec.AuthPending(p.Cluster):
		return nil
	case stalled != nil && stalled.Status == "True":
		return new(stuck(stalled.Reason, "%s", cmp.Or(cluster.Cause, stalled.Message)))
	case cluster.Cause != "":
		return new(waitingFor(clusterStarting.reason, "%s", cluster.Cause))
	case headReady && p.job.Spec.MinReadyWorkers != nil:
		return new(waitingFor(clusterStarting.reason, "%d workers are ready; spec.minReadyWorkers is %d",
			cluster.ReadyWorkerReplicas, *p.job.Spec.MinReadyWorkers))
	default:
		return new(clusterStarting)
	}
}

// sidecarEndedEarly reports whether the start rule can never hold. The sidecar's end leaves the head unready.
func (p *planner) sidecarEndedEarly() bool {
	head := p.head()
	return p.sidecarHeadLost() || head != nil && !rayHasExited(head) && head.DeletionTimestamp == nil && p.submitter().ended
}

// sidecarHeadLost reports whether the head is gone for good: it is not replaced after provisioning.
func (p *planner) sidecarHeadLost() bool {
	head := p.head()
	return (head == nil || rayHasExited(head)) && meta.IsStatusConditionTrue(p.Cluster.Status.Conditions, rayv1.ConditionProvisioned)
}

func (p *planner) mirrorCluster() {
	if p.Cluster != nil {
		p.status.RayClusterStatus = *p.Cluster.Status.DeepCopy()
	}
}

func (p *planner) dashboardURL() string {
	return manifest.DashboardAddress(p.Cluster, p.settings.Manifest)
}
