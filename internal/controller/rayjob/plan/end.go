package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	// logPatience is how long one of our own submitters gets to print the rest of the log.
	logPatience = 30 * time.Second
	// tailPatience is how long Ray gets to hand over the log's last lines.
	tailPatience = 10 * time.Second

	maxAttempts       = 5
	maxAttemptMessage = 1024
	tailLines         = 20
	maxTail           = 2048
)

const resultUnknown = "the script outlived its head and may have succeeded, but Ray could not record its exit code; see its log"

// failure is why an attempt failed.
type failure struct{ reason, message string }

// conclude turns Ray's result into the RayJob's, once the log is safe.
func (p *planner) conclude() {
	status := p.status
	status.JobStatusCheckFailureStartTime = nil
	// The log that corrects Ray's FAILED may be readable only at a later try.
	if job := p.rayJob(); job != nil && job.Status == ray.JobSucceeded && status.JobStatus == rayv1.JobStatusFailed {
		status.JobStatus, status.Message = rayv1.JobStatusSucceeded, job.Message
	}
	if ended := &status.RayJobInfo.EndTime; *ended == nil {
		*ended = raystatus.Time(p.now)
	}
	headLives := p.headLoss() == ""
	submitter := p.submitter()
	grace := p.settings.SubmitterGrace
	if submitter.ours {
		grace = min(grace, logPatience)
	}
	overdue := submitter.busy && headLives && !p.job.Spec.SuspendRequested()
	waiting := overdue && !p.reached(status.RayJobInfo.EndTime.Add(grace))
	if waiting {
		p.hindrance = waitingFor("SubmitterFinishing", "waiting for the submitter to finish")
	}
	if !p.tailFetched() || waiting {
		return
	}

	reason := ""
	if overdue {
		reason = rayv1.ReasonGracePeriodExceeded
	}
	outlivedHead := p.diedWithHead() && p.driverOutlivedHead()
	deadline, limited := p.deadline(p.job.Spec.ActiveDeadlineSeconds)
	switch {
	case status.JobStatus != rayv1.JobStatusFailed:
		p.complete(reason)
	case limited && status.RayJobInfo.EndTime.After(deadline): // The operator was away, and must not retry now.
		p.fail(failure{rayv1.ReasonDeadlineExceeded, status.Message})
	case outlivedHead && p.rayJob().ExitCode == nil:
		p.fail(failure{rayv1.ReasonResultUnknown, resultUnknown + "\n" + status.Message})
	case p.diedWithHead() && !outlivedHead:
		p.fail(failure{rayv1.ReasonHeadLost, "the job was lost with its head\n" + status.Message})
	default:
		p.fail(failure{cmp.Or(reason, rayv1.ReasonAppFailed), p.explain(status.Message)})
	}
}

// tailFetched asks for the log's last lines, and reports whether that has been tried.
func (p *planner) tailFetched() bool {
	if p.Cluster == nil {
		return true
	}
	p.watch().LogLines = tailLines
	return p.heard("the job ended") || p.reached(p.plan.PollRequest.Since.Add(tailPatience))
}

func (p *planner) complete(reason string) {
	status := p.status
	status.Reason = reason
	p.recordAttempt()
	if status.JobStatus == rayv1.JobStatusSucceeded {
		status.Succeeded = new(ptr.Deref(status.Succeeded, 0) + 1)
	}
	status.JobDeploymentStatus, status.EndTime, status.Head = rayv1.JobDeploymentStatusComplete, raystatus.Time(p.now), nil
}

// fail counts a failed attempt, and retries if that is allowed and could help.
func (p *planner) fail(failure failure) {
	status := p.status
	stillRuns := p.mayStillRun(failure.reason)
	if lost := failure.reason == rayv1.ReasonHeadLost || failure.reason == rayv1.ReasonJobLost; lost && (p.shown() || p.Ray.Seen) {
		status.JobStatus = rayv1.JobStatusFailed
	}
	if failure.reason == rayv1.ReasonHeadLost {
		failure.message = p.explainHeadLoss(failure.message)
	}
	status.Reason, status.Message = failure.reason, raystatus.Clip(p.mask(failure.message), maxMessage)
	status.Failed = new(ptr.Deref(status.Failed, 0) + 1)
	p.recordAttempt()
	p.announce(change.Warning("Run", failure.reason, "Attempt %d failed: %s", p.lastAttempt().Number, p.eventText(failure.message)))
	if !stillRuns {
		status.Head = nil
	}

	final := failure.reason == rayv1.ReasonDeadlineExceeded || failure.reason == rayv1.ReasonStatusCheckTimeoutExceeded
	replaceable := !p.job.Spec.SelectsCluster() && p.mode() != rayv1.InteractiveMode
	if !final && replaceable && *status.Failed <= ptr.Deref(p.job.Spec.BackoffLimit, 0) {
		status.JobDeploymentStatus = rayv1.JobDeploymentStatusRetrying
		return
	}
	status.JobDeploymentStatus, status.EndTime = rayv1.JobDeploymentStatusFailed, raystatus.Time(p.now)
}

// mayStillRun reports whether the operator ends an attempt that Ray has not ended.
func (p *planner) mayStillRun(reason string) bool {
	switch reason {
	case rayv1.ReasonDeadlineExceeded, rayv1.ReasonStatusCheckTimeoutExceeded:
		return !p.status.JobStatus.Terminal()
	case rayv1.ReasonHeadLost:
		return !p.status.JobStatus.Terminal() && p.headMayReturn()
	default:
		return false
	}
}

func (p *planner) suspend() {
	p.recordAttempt()
	p.lastAttempt().Reason = string(rayv1.ResultSuspended)
	p.status.JobDeploymentStatus = rayv1.JobDeploymentStatusSuspending
}

func (p *planner) recordAttempt() {
	status := p.status
	number := ptr.Deref(p.job.Status.Failed, 0) + 1 // KubeRay counted its attempts, and kept no record.
	if last := p.lastAttempt(); last != nil {
		number = last.Number + 1
	}
	status.Attempts = append(status.Attempts, rayv1.JobAttempt{
		Number: number, JobID: status.JobID, RayClusterName: status.RayClusterName, StartTime: status.StartTime, EndTime: raystatus.Time(p.now),
		Reason: status.Reason, Message: raystatus.Clip(status.Message, maxAttemptMessage),
	})
	status.Attempts = status.Attempts[max(0, len(status.Attempts)-maxAttempts):]
	p.recordResult()
}

// recordResult adds what Ray has said of the job's end to the last attempt.
func (p *planner) recordResult() {
	attempt := p.lastAttempt()
	if attempt == nil {
		return
	}
	attempt.JobStatus, attempt.RunningTime = p.status.JobStatus, p.status.RayJobInfo.StartTime
	if job := p.rayJob(); job != nil && p.shown() {
		attempt.ExitCode = job.ExitCode
		attempt.LogTail = clipStart(p.mask(p.Ray.Log), maxTail)
	}
}

// clipStart keeps the end of a text, and marks the cut.
func clipStart(text string, limit int) string {
	const mark = "..."
	if len(text) > limit {
		text = mark + text[len(text)-limit+len(mark):]
	}
	return strings.ToValidUTF8(text, "")
}

func (p *planner) lastAttempt() *rayv1.JobAttempt {
	if attempts := p.status.Attempts; len(attempts) > 0 {
		return &attempts[len(attempts)-1]
	}
	return nil
}

// tearDown removes an attempt's cluster and submitter. It waits until their pods have ended or are
// abandoned, so that the quota is free and the next attempt does not overlap this one.
func (p *planner) tearDown() {
	var left []change.Object
	if p.ownsCluster() {
		left = append(left, p.Cluster)
		if p.Cluster.DeletionTimestamp == nil {
			p.write(change.Delete(p.Cluster).Because("the attempt has ended"))
		}
	}
	if job := p.submitterJob(); job != nil {
		left = append(left, job)
		p.deleteSubmitter()
	}
	for _, pod := range p.Pods {
		ownerless := p.orphanedRayPod(pod)
		if p.Cluster != nil || raypod.Finished(pod) || !ownerless && !p.goesWithCluster(pod) {
			continue
		}
		if ownerless && pod.DeletionTimestamp == nil { // No garbage collector will.
			p.write(change.Delete(pod).Because("the attempt has ended"))
		}
		left = append(left, pod)
	}
	for _, pod := range p.SubmitterPods {
		if !raypod.Finished(pod) && p.goesWithSubmitter(pod) {
			left = append(left, pod)
		}
	}
	if len(left) > 0 {
		p.hindrance = p.leftovers(left)
		return
	}

	p.recordAbandonedPods()
	old := *p.status
	*p.status = rayv1.RayJobStatus{
		StartTime: old.StartTime, Succeeded: old.Succeeded, Failed: old.Failed, Attempts: old.Attempts, Conditions: old.Conditions,
	}
	if old.JobDeploymentStatus == rayv1.JobDeploymentStatusSuspending {
		p.status.JobDeploymentStatus = rayv1.JobDeploymentStatusSuspended
		return
	}
	p.begin()
}

// goesWithCluster tells a pod of the attempt's cluster from another's pod with its labels.
func (p *planner) goesWithCluster(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Name == p.job.Status.RayClusterName
}

// orphanedRayPod reports whether a pod was made for the job's own cluster, which may be gone, and has no owner.
func (p *planner) orphanedRayPod(pod *corev1.Pod) bool {
	spec := &p.job.Spec
	return !spec.SelectsCluster() && spec.RayClusterSpec != nil && manifest.IsOrphanedPod(pod,
		&rayv1.RayCluster{ObjectMeta: metav1.ObjectMeta{Name: p.job.Status.RayClusterName}, Spec: *spec.RayClusterSpec})
}

// goesWithSubmitter tells a submitter's pod from a copy with its labels, which nobody will delete.
func (p *planner) goesWithSubmitter(pod *corev1.Pod) bool {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.Name == p.job.Name
	}
	return p.keeps(pod) || p.generatedName(pod.Name)
}

// leftovers names an object only once it is overdue, or each pod that goes would cost a write.
func (p *planner) leftovers(left []change.Object) hindrance {
	const overdueAfter = time.Minute
	for _, object := range left {
		due, finalizers := object.GetDeletionTimestamp(), object.GetFinalizers()
		if due == nil || !p.reached(due.Add(overdueAfter)) {
			continue
		}
		if slices.Contains(finalizers, rayv1.FinalizerRedisCleanup) { // That has a bound of its own.
			return waitingFor("RemovingPods", "waiting for %s to remove its keys from Redis", change.Describe(object))
		}
		if !slices.Contains(finalizers, metav1.FinalizerDeleteDependents) {
			return stuck("NotTerminating", "%s should have been gone since %s; its finalizers are %v",
				change.Describe(object), due.UTC().Format(time.RFC3339), finalizers)
		}
	}
	return waitingFor("RemovingPods", "waiting for the last attempt's pods to go")
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}
