package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
)

const (
	// admissionPatience is how long a Job may be without a pod before its image is suspected.
	admissionPatience = 30 * time.Second
	// proxyPatience is how long a pod's other containers get to exit after its submitter has.
	proxyPatience = 30 * time.Second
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
	if _, exit := p.exitBesideProxy(pods); exit != nil && !state.ended && !p.worthAnotherPod(job, exit) {
		state.ended = true
		if exit.ExitCode != 0 {
			state.failure = fmt.Sprintf("it exited with code %d%s", exit.ExitCode, errorLine(exit.Message))
		}
	}
	state.busy = !state.ended
	return state
}

// exitBesideProxy returns a pod whose submitter has exited while another container keeps it running,
// so that its Job will neither end nor replace it.
func (p *planner) exitBesideProxy(pods []*corev1.Pod) (*corev1.Pod, *corev1.ContainerStateTerminated) {
	for _, pod := range pods {
		exit := exitOf(pod)
		if exit == nil || raypod.Finished(pod) || pod.DeletionTimestamp != nil {
			continue
		}
		if (exit.ExitCode == 0 || pod.Spec.RestartPolicy == corev1.RestartPolicyNever) && p.reached(exit.FinishedAt.Add(proxyPatience)) {
			return pod, exit
		}
	}
	return nil, nil
}

// worthAnotherPod reports whether the Job would replace a pod with this exit, to some purpose.
func (p *planner) worthAnotherPod(job *batchv1.Job, exit *corev1.ContainerStateTerminated) bool {
	return exit.ExitCode != 0 && job.Status.Failed < ptr.Deref(job.Spec.BackoffLimit, 0) &&
		p.status.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning && !p.status.JobStatus.Terminal()
}

// exitOf returns how the submitter in a Job's pod has exited, or nil.
func exitOf(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	if status := raypod.RayStatus(pod); status != nil {
		return status.State.Terminated
	}
	return nil
}

func exitedCleanly(pod *corev1.Pod) bool {
	exit := exitOf(pod)
	return pod.DeletionTimestamp == nil && exit != nil && exit.ExitCode == 0
}

// submitterRuns reports whether the submitter in a Job's pod is running.
func submitterRuns(pod *corev1.Pod) bool {
	status := raypod.RayStatus(pod)
	return status != nil && status.State.Running != nil && !raypod.Finished(pod)
}

func (p *planner) sidecar() submitterState {
	head := p.head()
	if head == nil || p.Cluster == nil {
		return submitterState{}
	}
	template := &p.Cluster.Spec.HeadGroupSpec.Template.Spec
	state := submitterState{busy: true, ours: manifest.AwaitsRelease(template)}
	status := raypod.ContainerStatus(head, manifest.SubmitterContainer)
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
		if exit := exitOf(pod); exit != nil && errorLine(exit.Message) != "" {
			return errorLine(exit.Message)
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
	if i := slices.IndexFunc(p.SubmitterPods, func(pod *corev1.Pod) bool { return !raypod.Finished(pod) }); i >= 0 {
		return p.SubmitterPods[i]
	}
	return nil
}
