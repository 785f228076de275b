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

func (k8sJobMode) submitterState(in *inputs) submitterState {
	state, batchJob := in.stateOfSubmitterJob(), in.ownSubmitter
	running := slices.ContainsFunc(in.ownSubmitterPods, submitterRuns)
	held := in.draft.Head != nil && in.draft.Head.Held
	state.acceptsEdits = batchJob == nil || manifest.MadeByRemora(batchJob) && (held || !running)
	state.ready = in.hasUserCommand() || running && !rayEverHadJob(in.draft) &&
		batchJob.DeletionTimestamp == nil && !manifest.SubmitterOutdated(batchJob, in.job)
	return state
}

// planStart moves on to Running like any mode, and planSubmitterProgress creates the Job then. To save
// time, the built-in submitter starts early, while the cluster is still coming up. The head must have
// an address first: before that the token may be missing, and DNS would cache that its name is unknown.
func (k8sJobMode) planStart(in *inputs) step {
	head, blocker := in.head(), in.startBlocker()
	hasAddress := head != nil && head.Status.PodIP != "" && !rayspec.AuthPending(in.Cluster)
	if startEarly := blocker != nil && hasAddress && !in.hasUserCommand(); startEarly {
		return combine(step{blocker: blocker}, in.planSubmitterJob(), in.planMissingPod())
	}
	return in.planRunWhenReady()
}

func (k8sJobMode) planSubmitterProgress(r run) step {
	in, batchJob := r.in, r.in.ownSubmitter
	switch {
	case batchJob == nil && in.hasUserCommand() && !r.maySubmit():
		return step{}
	case batchJob == nil || batchJob.DeletionTimestamp != nil:
		return in.planSubmitterJob()
	case in.specBlocker == nil && in.submissionEditable() && manifest.SubmitterOutdated(batchJob, in.job):
		return in.planSubmitterDeletion(whyEdited)
	}
	s := combine(in.planSubmitterJob(), in.planProxiedPodRetry())
	if rayEverHadJob(in.draft) {
		return combine(s, in.planOpenGates(r.poll), in.planUngatedRetryLimit())
	}
	if r.headLoss == "" {
		s = combine(s, in.planOpenGates(r.poll))
	}
	for _, pod := range in.ownSubmitterPods {
		s = combine(s, in.planPodBlocker(pod))
		if r.maySubmit() && manifest.AwaitsRelease(&batchJob.Spec.Template.Spec) {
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
	batchJob, pod := in.ownSubmitter, &in.ownSubmitter.Spec.Template.Spec
	if in.hasUserCommand() && !manifest.Gated(pod) && !manifest.AwaitsRelease(pod) && batchJob.Status.Active > 0 {
		return in.planNoRetries()
	}
	return step{}
}
