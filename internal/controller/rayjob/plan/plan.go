// Package plan decides what to do about a RayJob. It is pure.
//
// Four rules keep a result right. Ray decides: a submitter's fate matters only for a job that Ray
// has never shown. An attempt belongs to one head, which is in the stored status before anything may
// submit. A job in Ray counts only if this RayJob submitted it, whatever its ID. And nothing is
// concluded from an answer that is older than the event in question.
package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

// planner holds one pass's inputs and the plan that grows from them.
type planner struct {
	Snapshot
	job      *rayv1.RayJob // Its status is the stored one.
	settings Settings
	now      time.Time
	failure  *change.Failure

	plan   Plan
	status *rayv1.RayJobStatus // The plan's.
	// invalid is what is wrong with the spec. An attempt under way is still followed to its end.
	invalid *hindrance
	// idTaken means that Ray has someone else's job under this attempt's ID.
	idTaken bool
	// hindrance is what the job is waiting for.
	hindrance hindrance
	// abandoned are the deleted pods that are no longer waited for. The snapshot's lists lack them.
	abandoned []*corev1.Pod
	// saved is the job's checkpoint, and restored whether the job came from a backup.
	saved    checkpoint
	restored bool
}

// Decide plans one pass for a RayJob.
func Decide(job *rayv1.RayJob, snapshot Snapshot, settings Settings, now time.Time) Plan {
	replan := func(failure *change.Failure) Plan {
		p := decide(job, snapshot, settings, now, failure)
		p.stored = &job.Status
		return p
	}
	p := replan(nil)
	p.replan = replan
	return p
}

func decide(job *rayv1.RayJob, snapshot Snapshot, settings Settings, now time.Time, failure *change.Failure) Plan {
	settings.Manifest.LimitRanges = snapshot.LimitRanges
	p := &planner{Snapshot: snapshot, job: job, settings: settings, now: now, failure: failure}
	p.plan = Plan{status: *job.Status.DeepCopy(), Finalizer: slices.Contains(job.Finalizers, rayv1.FinalizerRayJob)}
	p.status = &p.plan.status
	p.dropAbandonedPods()
	p.unblockDeletion()
	p.hideForeignJob()
	if job.DeletionTimestamp != nil {
		p.plan.Finalizer = p.plan.Finalizer && (!p.readyToGo() || p.discardsLeftovers())
		p.withholdBlindStop()
		return p.plan
	}
	p.loadCheckpoint()
	if p.restoreUnderWay() {
		return p.plan
	}

	p.invalid = p.check()
	switch {
	case p.statusLost():
		p.resume()
	case p.awaitsReadableCluster():
		p.hindrance = stuck(rayv1.ReasonClusterUnreadable, "%s", p.Unreadable)
	case p.reclaimsCluster():
		p.hindrance = waitingFor(rayv1.ReasonRestored, "sorting out the clusters that a restore has left")
		p.reclaim()
	default:
		p.advance()
		p.reclaim()
	}
	p.withholdBlindStop()
	p.dropGatedPods()
	p.pruneKeptPods()
	p.reportEdits()
	if p.Unreadable == "" {
		p.planGang()
	}
	p.report()
	state := p.status.JobDeploymentStatus
	p.plan.Finalizer = p.plan.Finalizer || !state.Finished() && state != rayv1.JobDeploymentStatusValidationFailed
	p.planCheckpoint()
	return p.plan
}

// awaitsReadableCluster reports whether the job must stand still, as the way to its Ray is in a spec
// that cannot be read. Ray keeps the result meanwhile. Deadlines and a suspension still apply.
func (p *planner) awaitsReadableCluster() bool {
	spec := &p.job.Spec
	switch p.job.Status.JobDeploymentStatus {
	case rayv1.JobDeploymentStatusInitializing, rayv1.JobDeploymentStatusWaiting:
		return p.Unreadable != "" && !spec.SuspendRequested() && !p.passed(spec.ActiveDeadlineSeconds) &&
			!p.passed(spec.PreRunningDeadlineSeconds) && (p.ownsCluster() || !p.editNeedsCluster())
	case rayv1.JobDeploymentStatusRunning:
		return p.Unreadable != "" && !spec.SuspendRequested() && !p.passed(spec.ActiveDeadlineSeconds)
	default:
		return false
	}
}

// advance takes the step that the stored state calls for.
func (p *planner) advance() {
	switch p.job.Status.JobDeploymentStatus {
	case rayv1.JobDeploymentStatusInitializing:
		p.initialize()
	case rayv1.JobDeploymentStatusWaiting:
		p.awaitUser()
	case rayv1.JobDeploymentStatusRunning:
		p.run()
	case rayv1.JobDeploymentStatusRetrying, rayv1.JobDeploymentStatusSuspending:
		p.tearDown()
	case rayv1.JobDeploymentStatusComplete, rayv1.JobDeploymentStatusFailed:
		p.cleanUp()
	default:
		p.begin()
	}
}

func (p *planner) write(writes ...change.Write) { p.plan.Writes = append(p.plan.Writes, writes...) }

func (p *planner) announce(event change.Event) { p.plan.events = append(p.plan.events, event) }

// reached reports whether a moment has come, and if not, wakes the job then.
func (p *planner) reached(moment time.Time) bool {
	if p.now.Before(moment) {
		p.plan.WakeAt = change.Earliest(p.plan.WakeAt, moment)
		return false
	}
	return true
}

// passed is reached for one of the spec's deadlines.
func (p *planner) passed(seconds *int32) bool {
	deadline, set := p.deadline(seconds)
	return set && p.reached(deadline)
}

func (p *planner) deadline(seconds *int32) (deadline time.Time, set bool) {
	if seconds == nil || *seconds <= 0 || p.status.StartTime == nil {
		return time.Time{}, false
	}
	return p.status.StartTime.Add(time.Duration(*seconds) * time.Second), true
}

// mode is that of the attempt under way, which an edit of the spec does not change.
func (p *planner) mode() rayv1.JobSubmissionMode {
	if p.ownsCluster() && p.Cluster.Labels[rayv1.LabelSubmissionMode] != "" {
		return rayv1.JobSubmissionMode(p.Cluster.Labels[rayv1.LabelSubmissionMode])
	}
	return p.job.Spec.Mode()
}

func (p *planner) ownsCluster() bool {
	return p.Cluster != nil && metav1.IsControlledBy(p.Cluster, p.job)
}
