package job

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
	"github.com/remora-ray/remora/internal/diagnose"
	"github.com/remora-ray/remora/internal/manifest"
	"github.com/remora-ray/remora/internal/takeover"
	"github.com/remora-ray/remora/internal/validate"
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
		status.JobDeploymentStatus, status.Reason, status.Message = takeover.OverwrittenState(status), "", ""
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
		status.StartTime = stamp(p.now)
		status.RayClusterName = cmp.Or(spec.ClusterSelector[rayv1.LabelCluster], p.job.Name+"-"+p.ClusterSuffix)
		if spec.Mode() != rayv1.InteractiveMode {
			status.JobID = cmp.Or(spec.JobID, p.job.Name+"-"+p.IDSuffix)
		}
		p.warnOfScheduler()
		if !spec.SelectsCluster() {
			p.warnOfShell(spec.RayClusterSpec)
		}
	}
}

// initialize brings up the cluster, and moves on once the start rule holds.
func (p *planner) initialize() {
	if p.interrupted() {
		return
	}
	if p.Cluster == nil {
		p.provideCluster()
		return
	}
	p.mirrorCluster()
	if p.idHolder() != nil { // Whatever else this job waits for, as the holder waits for it.
		p.failForTakenID()
		return
	}
	if p.invalid != nil {
		return
	}
	if p.mode() == rayv1.SidecarMode && p.sidecarEndedEarly() {
		p.startRunning()
		return
	}
	if waiting := p.startRule(); waiting != nil {
		p.hindrance = *waiting
		p.prepareSubmitter()
		return
	}
	switch {
	case p.mode() == rayv1.InteractiveMode:
		p.status.DashboardURL = p.dashboardURL()
		p.status.JobDeploymentStatus = rayv1.JobDeploymentStatusWaiting
		p.awaitUser()
	case p.status.JobID == "": // The mode was edited before there was a cluster to fix it.
		p.status.JobID = cmp.Or(p.job.Spec.JobID, p.job.Name+"-"+p.IDSuffix)
	case p.discardEarlySubmitter():
	case len(p.Rivals) > 0:
		p.awaitRival()
	case !p.heard(p.headQuestion()):
	case p.idTaken():
		p.failForTakenID()
	default:
		p.pinHead()
		p.startRunning()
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
		p.status.RayClusterName = selected // The user may have corrected it.
		p.hindrance = stuck(rayv1.ReasonClusterNotFound, "RayCluster %s does not exist", selected)
		if p.job.Status.Cause != p.hindrance.message {
			p.announce(change.Warning("Validate", rayv1.ReasonClusterNotFound, "%s", p.hindrance.message))
		}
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
	headReady := head != nil && head.DeletionTimestamp == nil && diagnose.Ready(head)
	stalled := meta.FindStatusCondition(cluster.Conditions, rayv1.ConditionStalled)

	switch {
	case p.Cluster.DeletionTimestamp != nil:
		return new(waitingFor("ClusterDeleting", "RayCluster %s is being deleted", p.Cluster.Name))
	case headReady && enoughWorkers:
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

// sidecarEndedEarly reports whether the start rule can never hold: the sidecar's end leaves the head
// unready, and a head that is lost after provisioning is not replaced.
func (p *planner) sidecarEndedEarly() bool {
	head := p.head()
	if head == nil || rayHasExited(head) {
		return meta.IsStatusConditionTrue(p.Cluster.Status.Conditions, rayv1.ConditionProvisioned)
	}
	return head.DeletionTimestamp == nil && p.submitter().ended
}

func (p *planner) mirrorCluster() {
	if p.Cluster != nil {
		p.status.RayClusterStatus = *p.Cluster.Status.DeepCopy()
	}
}

func (p *planner) dashboardURL() string {
	return manifest.DashboardAddress(p.Cluster, p.settings.Manifest)
}
