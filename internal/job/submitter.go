package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
	"github.com/remora-ray/remora/internal/diagnose"
	"github.com/remora-ray/remora/internal/manifest"
)

const (
	// admissionPatience is how long a Job may be without a pod before its image is suspected.
	admissionPatience = 30 * time.Second
	// sidecarRestarts matches the replacements that a submitter Job gets by default.
	sidecarRestarts = 2
)

// submitterState is what the submitter is doing. It is zero where there is none.
type submitterState struct {
	// busy means that it may still submit, or print more of the log.
	busy bool
	// ended means that it never will. failure says why, unless it exited cleanly.
	ended   bool
	failure string
	// ours means that it is one of the operator's programs, which do nothing after the log's end.
	ours bool
}

func (p *planner) submitter() submitterState {
	if p.mode() == rayv1.SidecarMode {
		return p.sidecar()
	}
	job := p.submitterJob()
	if job == nil || job.DeletionTimestamp != nil {
		return submitterState{}
	}
	state := submitterState{ours: manifest.AwaitsRelease(&job.Spec.Template.Spec)}
	pods := p.submitterPods(job)
	for _, condition := range job.Status.Conditions {
		if p.submitterFailed(condition) {
			state.failure = condition.Reason + ": " + condition.Message + lastWords(pods)
		}
		state.ended = state.ended || state.failure != "" || endsJob(condition)
	}
	// The container is a second or two ahead of its Job, which a service mesh's proxy may hold for ever.
	state.ended = state.ended || p.status.JobStatus.Terminal() && slices.ContainsFunc(pods, exitedCleanly)
	if exit := p.exitBesideProxy(job, pods); exit != nil && !state.ended {
		state.ended = true
		if exit.ExitCode != 0 {
			state.failure = fmt.Sprintf("it exited with code %d%s", exit.ExitCode, errorLine(exit.Message))
		}
	}
	state.busy = !state.ended
	return state
}

// exitBesideProxy returns the exit of a submitter whose pod another container keeps running, so that
// its Job will neither end nor replace it.
func (p *planner) exitBesideProxy(job *batchv1.Job, pods []*corev1.Pod) *corev1.ContainerStateTerminated {
	for _, pod := range pods {
		status := diagnose.ContainerStatus(pod, job.Spec.Template.Spec.Containers[0].Name)
		if status == nil || status.State.Terminated == nil || diagnose.Finished(pod) || pod.DeletionTimestamp != nil {
			continue
		}
		exit := status.State.Terminated
		if (exit.ExitCode == 0 || pod.Spec.RestartPolicy == corev1.RestartPolicyNever) && p.reached(exit.FinishedAt.Add(admissionPatience)) {
			return exit
		}
	}
	return nil
}

func exitedCleanly(pod *corev1.Pod) bool {
	status := diagnose.ContainerStatus(pod, pod.Spec.Containers[0].Name)
	return pod.DeletionTimestamp == nil && status != nil && status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
}

func (p *planner) sidecar() submitterState {
	head := p.head()
	if head == nil || p.Cluster == nil {
		return submitterState{}
	}
	template := &p.Cluster.Spec.HeadGroupSpec.Template.Spec
	state := submitterState{busy: true, ours: manifest.AwaitsRelease(template)}
	status := diagnose.ContainerStatus(head, manifest.SubmitterContainer)
	if status == nil {
		return state
	}
	exit := status.State.Terminated
	if restartable(template) && (exit == nil || exit.ExitCode != 0) {
		if status.RestartCount < sidecarRestarts || status.State.Running != nil {
			return state
		}
		exit = cmp.Or(exit, status.LastTerminationState.Terminated)
	}
	state.busy, state.ended = exit == nil, exit != nil
	if exit != nil && exit.ExitCode != 0 {
		state.failure = fmt.Sprintf("container %s exited with code %d%s", status.Name, exit.ExitCode, errorLine(exit.Message))
	}
	return state
}

func restartable(head *corev1.PodSpec) bool {
	return slices.ContainsFunc(head.Containers, func(c corev1.Container) bool {
		return c.Name == manifest.SubmitterContainer && c.RestartPolicy != nil
	})
}

// lastWords returns the error with which one of our submitters ended.
func lastWords(pods []*corev1.Pod) string {
	for _, pod := range pods {
		for _, status := range pod.Status.ContainerStatuses {
			if exit := status.State.Terminated; exit != nil && errorLine(exit.Message) != "" {
				return errorLine(exit.Message)
			}
		}
	}
	return ""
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

// submitterJob returns the job's own submitter Job, or nil. One left by an earlier RayJob is not.
func (p *planner) submitterJob() *batchv1.Job {
	if p.Submitter == nil || !metav1.IsControlledBy(p.Submitter, p.job) {
		return nil
	}
	return p.Submitter
}

func (p *planner) submitterPods(job *batchv1.Job) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(p.SubmitterPods), func(pod *corev1.Pod) bool { return !metav1.IsControlledBy(pod, job) })
}

// liveSubmitterPod returns any submitter pod that has not ended, or nil.
func (p *planner) liveSubmitterPod() *corev1.Pod {
	if i := slices.IndexFunc(p.SubmitterPods, func(pod *corev1.Pod) bool { return !diagnose.Finished(pod) }); i >= 0 {
		return p.SubmitterPods[i]
	}
	return nil
}

// prepareSubmitter starts a submitter that can wait, so that its start overlaps Ray's. Before the
// head has an address, the token may be missing and DNS would remember that the name is.
func (p *planner) prepareSubmitter() {
	head := p.head()
	if p.mode() == rayv1.K8sJobMode && !manifest.HasOwnSubmitter(&p.job.Spec) && head != nil && head.Status.PodIP != "" {
		p.provideSubmitter()
	}
}

// discardEarlySubmitter removes a Job that, while it only waited, ran out of pods or was outdated by an edit.
func (p *planner) discardEarlySubmitter() bool {
	state := p.submitter()
	if job := p.submitterJob(); job != nil && state.ours && (state.failure != "" || manifest.SubmitterOutdated(job, p.job)) {
		p.write(change.Delete(job))
		return true
	}
	return false
}

func (p *planner) driveSubmitterJob(headLives, maySubmit bool) {
	job := p.submitterJob()
	// A command of the user's submits as soon as it starts, and may do more than that.
	firstRun := headLives && p.job.Status.Head != nil && !p.shown() && !p.Ray.Seen
	if job != nil || firstRun || !manifest.HasOwnSubmitter(&p.job.Spec) {
		p.provideSubmitter()
	}
	if job == nil || job.DeletionTimestamp != nil || p.shown() {
		return
	}
	for _, pod := range p.submitterPods(job) {
		if cause, found := diagnose.Pod(pod); found && !diagnose.Finished(pod) {
			p.hinder(hindrance{cause.Reason, "submitter pod " + pod.Name + ": " + cause.String(), p.reached(cause.StuckAt)})
		}
		if maySubmit && manifest.AwaitsRelease(&job.Spec.Template.Spec) {
			p.release(pod)
		}
	}
	if p.withoutPods(job) {
		p.hinder(stuck("SubmitterHasNoPod", "Job %s cannot create its pod; see its events", job.Name))
	}
}

// provideSubmitter creates the submitter Job, and replaces one that cannot run the small image.
func (p *planner) provideSubmitter() {
	job := p.submitterJob()
	switch {
	case p.invalid != nil:
	case p.Submitter == nil:
		p.create(manifest.SubmitterJob(p.job, p.Cluster, p.submitterOptions(&p.Cluster.Spec)))
	case job == nil:
		p.hinder(stuck("SubmitterNameTaken", "%v", &change.CollisionError{Holder: p.Submitter}))
		p.reached(p.now.Add(admissionPatience)) // No watch shows a stranger's Job go.
	case job.DeletionTimestamp != nil || !manifest.UsesSmallImage(job):
	case p.fellBack():
		p.write(change.Delete(job))
	default:
		if trouble := p.smallImageTrouble(job); trouble != "" {
			p.conditions().Set(rayv1.ConditionSubmitterFallback, true, "ImageUnavailable", trouble+"; using the Ray image")
		}
	}
}

func (p *planner) smallImageTrouble(job *batchv1.Job) string {
	container := job.Spec.Template.Spec.Containers[0]
	if slices.ContainsFunc(p.submitterPods(job), func(pod *corev1.Pod) bool { return diagnose.CannotPull(pod, container.Name) }) {
		return "the submitter cannot pull " + container.Image
	}
	if p.withoutPods(job) {
		return "no pod with the image " + container.Image + " was admitted"
	}
	return ""
}

func (p *planner) withoutPods(job *batchv1.Job) bool {
	status := &job.Status
	return status.StartTime != nil && status.Active+status.Failed+status.Succeeded == 0 && len(status.Conditions) == 0 &&
		len(p.submitterPods(job)) == 0 && p.reached(status.StartTime.Add(admissionPatience))
}

func (p *planner) fellBack() bool {
	return change.Conditions{List: &p.job.Status.Conditions}.Holds(rayv1.ConditionSubmitterFallback)
}

// release lets a waiting submitter submit, to the attempt's session alone.
func (p *planner) release(pod *corev1.Pod) {
	if pod.Annotations[rayv1.AnnotationRelease] != "" || pod.DeletionTimestamp != nil || diagnose.Finished(pod) {
		return
	}
	released := pod.DeepCopy()
	metav1.SetMetaDataAnnotation(&released.ObjectMeta, rayv1.AnnotationRelease, cmp.Or(p.status.Head.Session, "any"))
	p.write(change.Patch(pod, released))
}

// endSubmitter ends the Job's running pod. Unlike deletion, it keeps the logs of those that ended.
func (p *planner) endSubmitter() {
	job := p.submitterJob()
	if job == nil || !p.submitter().busy || job.Spec.ActiveDeadlineSeconds != nil {
		return
	}
	ended := job.DeepCopy()
	ended.Spec.ActiveDeadlineSeconds = new(int64(1))
	p.write(change.Patch(job, ended))
}
