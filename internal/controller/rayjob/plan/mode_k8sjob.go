package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// In k8sJobMode the pod of a Kubernetes Job submits the job, and prints its log. The built-in
// submitter starts early and waits for its release. A user's command submits as soon as it starts,
// so its Job is created late, and its pods wait at a scheduling gate.
type k8sJobMode struct{}

func (k8sJobMode) traits() modeTraits { return modeTraits{submitterInJob: true} }

func (k8sJobMode) submitter(in *inputs) submitterState {
	state, job := in.jobSubmitter(), in.ownSubmitter
	running := slices.ContainsFunc(in.ownSubmitterPods, submitterRuns)
	held := in.status.Head != nil && in.status.Head.Held
	state.acceptsEdits = job == nil || manifest.MadeByRemora(job) && (held || !running)
	state.ready = in.hasUserCommand() ||
		running && !rayEverHadJob(in.status) && job.DeletionTimestamp == nil && !manifest.SubmitterOutdated(job, in.job)
	return state
}

// planStart overlaps the start of the built-in submitter with Ray's. It waits until the head has an
// address, as before that the token may be missing, and DNS would cache that the name is.
func (k8sJobMode) planStart(in *inputs) step {
	head := in.head()
	hasAddress := head != nil && head.Status.PodIP != "" && !rayspec.AuthPending(in.Cluster)
	if blocker := in.startBlocker(); blocker != nil && hasAddress && !in.hasUserCommand() {
		return combine(step{blocker: blocker}, in.planSubmitterJob(), in.planMissingPod())
	}
	return in.planRunWhenReady()
}

func (k8sJobMode) planSubmit(r run) step {
	in, job := r.in, r.in.ownSubmitter
	switch {
	case job == nil && in.hasUserCommand() && !r.maySubmit():
		return step{}
	case job == nil || job.DeletionTimestamp != nil:
		return in.planSubmitterJob()
	case in.invalid == nil && in.submissionEditable() && manifest.SubmitterOutdated(job, in.job):
		return in.planSubmitterDeletion(whyEdited)
	}
	s := combine(in.planSubmitterJob(), in.planProxiedPodRetry())
	if rayEverHadJob(in.status) {
		return combine(s, in.planOpenGates(r.poll), in.planUngatedRetryLimit())
	}
	if r.headLoss == "" {
		s = combine(s, in.planOpenGates(r.poll))
	}
	for _, pod := range in.ownSubmitterPods {
		s = combine(s, in.planPodBlocker(pod))
		if r.maySubmit() && manifest.AwaitsRelease(&job.Spec.Template.Spec) {
			s = combine(s, in.planRelease(pod))
		}
	}
	return combine(s, in.planMissingPod())
}

func (in *inputs) hasUserCommand() bool { return manifest.HasUserCommand(&in.job.Spec) }

// gatedPods returns the pods with a user's command that wait for planOpenGates.
func (in *inputs) gatedPods() []*corev1.Pod {
	return filter(in.ownSubmitterPods, func(pod *corev1.Pod) bool {
		return manifest.Gated(&pod.Spec) && pod.DeletionTimestamp == nil && unfinished(pod)
	})
}

// planOpenGates lets a user's command start where it cannot run the job a second time: on the pinned
// head, or on one that has the job and so refuses its ID. Any poll started after the pods appeared.
func (in *inputs) planOpenGates(poll *poll) (s step) {
	if !poll.answered || in.Ray.Failing() || in.Ray.Job == nil && !in.clearedToSubmit() {
		return s
	}
	isOurs := func(gate corev1.PodSchedulingGate) bool { return gate == manifest.SubmitterGate }
	for _, pod := range in.gatedPods() {
		opened := pod.DeepCopy()
		opened.Spec.SchedulingGates = slices.DeleteFunc(opened.Spec.SchedulingGates, isOurs)
		s.writes = append(s.writes, change.Update(pod, opened))
	}
	return s
}

// planUngatedRetryLimit guards a user's command whose Job has no gate, once Ray has the job. A Job's
// template cannot change, but its retries can be taken away.
func (in *inputs) planUngatedRetryLimit() step {
	job, pod := in.ownSubmitter, &in.ownSubmitter.Spec.Template.Spec
	if in.hasUserCommand() && !manifest.Gated(pod) && !manifest.AwaitsRelease(pod) && job.Status.Active > 0 {
		return in.planNoRetries()
	}
	return step{}
}
