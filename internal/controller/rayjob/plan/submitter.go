package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// proxyGracePeriod is how long a pod's other containers get to exit after its submitter has.
const proxyGracePeriod = 30 * time.Second

// stateOfSubmitterJob says what the job's own submitter Job is doing, if it has one.
func (in *inputs) stateOfSubmitterJob() submitterState {
	batchJob := in.ownSubmitter
	if batchJob == nil {
		return submitterState{ready: true, cannotSubmitEarly: true, marksJob: !in.hasUserCommand()}
	}
	template := &batchJob.Spec.Template.Spec
	state := submitterState{
		ready:             true,
		builtIn:           manifest.AwaitsRelease(template) && batchJob.DeletionTimestamp == nil,
		cannotSubmitEarly: manifest.AwaitsRelease(template) && !manifest.Gated(template),
		marksJob:          manifest.SubmitsFor(template) == in.job.UID,
	}
	if batchJob.DeletionTimestamp == nil {
		state.ended, state.failure = in.submitterJobEnded()
		state.busy = !state.ended
	}
	return state
}

// submitterJobEnded reports whether the submitter Job has ended, and if it has failed, why.
func (in *inputs) submitterJobEnded() (ended bool, failure string) {
	pods, conditions := in.ownSubmitterPods, in.ownSubmitter.Status.Conditions
	for _, condition := range slices.Backward(conditions) {
		if in.failsJob(condition) {
			return true, condition.Reason + ": " + condition.Message + submitterError(pods)
		}
	}
	// The container is a second or two ahead of its Job, which a service mesh's proxy may keep for ever.
	logPrinted := in.draft.JobStatus.Terminal() && slices.ContainsFunc(pods, exitedCleanly)
	if logPrinted || slices.ContainsFunc(conditions, endsJob) {
		return true, ""
	}
	if pod := in.podKeptByProxy(); pod != nil && !in.worthAnotherPod(pod) {
		return true, exitFailure("it", exitOf(pod))
	}
	return false, ""
}

// failsJob reports whether a condition of the submitter Job means that it has failed. Kubernetes
// adds Failed only once the last pod has gone, which on a dead node is never.
func (in *inputs) failsJob(condition batchv1.JobCondition) bool {
	lastPodGone := condition.Type == batchv1.JobFailureTarget && !in.submitterPodsLeft()
	return condition.Status == corev1.ConditionTrue && (condition.Type == batchv1.JobFailed || lastPodGone)
}

func endsJob(condition batchv1.JobCondition) bool {
	final := condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed
	return final && condition.Status == corev1.ConditionTrue
}

// submitterPodsLeft reports whether any submitter pod, of this Job or an earlier one, has not ended.
func (in *inputs) submitterPodsLeft() bool {
	return slices.ContainsFunc(in.trackedSubmitterPods, unfinished)
}

// podKeptByProxy returns a pod whose submitter has exited while another container keeps it running,
// so that its Job will neither end nor replace it.
func (in *inputs) podKeptByProxy() *corev1.Pod {
	return findPod(in.ownSubmitterPods, func(pod *corev1.Pod) bool { return in.expired(proxyDeadline(pod)) })
}

// proxyDeadline returns when a pod whose submitter has exited for good should have ended, or zero.
func proxyDeadline(pod *corev1.Pod) time.Time {
	exit, restarts := exitOf(pod), pod.Spec.RestartPolicy != corev1.RestartPolicyNever
	if exit == nil || exit.ExitCode != 0 && restarts || raypod.Finished(pod) || pod.DeletionTimestamp != nil {
		return time.Time{}
	}
	return exit.FinishedAt.Add(proxyGracePeriod)
}

// worthAnotherPod reports whether the Job would replace a pod whose submitter has exited, to some purpose.
func (in *inputs) worthAnotherPod(pod *corev1.Pod) bool {
	return exitOf(pod).ExitCode != 0 && hasRetriesLeft(in.ownSubmitter) &&
		in.running() && !in.draft.JobStatus.Terminal()
}

func hasRetriesLeft(batchJob *batchv1.Job) bool {
	return batchJob.Status.Failed < ptr.Deref(batchJob.Spec.BackoffLimit, 0)
}

// exitFailure describes a submitter's exit. It is empty if there is none, or a clean one.
func exitFailure(subject string, exit *corev1.ContainerStateTerminated) string {
	if exit == nil || exit.ExitCode == 0 {
		return ""
	}
	return fmt.Sprintf("%s %s %d%s", subject, raystatus.PhraseExited, exit.ExitCode, errorLine(exit.Message))
}

// submitterError returns the error with which a built-in submitter ended.
func submitterError(pods []*corev1.Pod) (line string) {
	for _, pod := range pods {
		line = cmp.Or(line, errorLine(ptr.Deref(exitOf(pod), corev1.ContainerStateTerminated{}).Message))
	}
	return line
}

// errorLine takes only the line that is written to be shown. Other output may hold secrets.
func errorLine(output string) string {
	for line := range strings.Lines(output) {
		if text, found := strings.CutPrefix(line, "ERROR -- "); found {
			return "; it said: " + strings.TrimSpace(text)
		}
	}
	return ""
}
