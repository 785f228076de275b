package plan

import (
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const (
	// admissionTimeout is how long a Job may be without a pod before that counts as a fault.
	admissionTimeout = 30 * time.Second
	// recheckInterval is how often to read again what no watch shows: foreign objects, and events.
	recheckInterval = 30 * time.Second

	reasonSubmitterHasNoPod = "SubmitterHasNoPod"
)

// planSubmitterJob creates the submitter Job, and replaces one that cannot run the small image.
func (in *inputs) planSubmitterJob() step {
	switch batchJob := in.ownSubmitter; {
	case in.specBlocker != nil:
		return step{}
	case in.SubmitterJob == nil:
		return create(manifest.SubmitterJob(in.job, in.Cluster, in.submitterOptions(&in.Cluster.Spec)))
	case batchJob == nil:
		collision := &dependent.CollisionError{Holder: in.SubmitterJob}
		blocker := raystatus.Stalled(rayv1.ReasonSubmitterNameTaken, "%v", collision)
		return step{blocker: blocker, wakeAt: in.now.Add(recheckInterval)}
	case batchJob.DeletionTimestamp != nil || !manifest.UsesSmallImage(batchJob):
		return step{}
	case in.usesRayImage():
		return in.planSubmitterDeletion("its image is unavailable, and one with the Ray image follows")
	default:
		return in.planImageFallback()
	}
}

// planImageFallback stores that the small image is unavailable, if it is.
func (in *inputs) planImageFallback() step {
	batchJob, template := in.ownSubmitter, &in.ownSubmitter.Spec.Template
	image := raypod.MainContainer(&corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}).Image
	cannotPull := func(pod *corev1.Pod) bool { return raypod.CannotPull(pod, raypod.MainContainer(pod).Name) }
	// The Ray image's submitter asks for more, so it would be refused too.
	tooLarge := strings.Contains(in.PodRefusal, "exceeded quota") || strings.Contains(in.PodRefusal, "maximum ")
	why := "no pod with the image " + image + " was admitted"
	switch {
	case slices.ContainsFunc(in.ownSubmitterPods, cannotPull):
		why = "the submitter cannot pull " + image
	case !LacksPod(batchJob, in.trackedSubmitterPods) || batchJob.Status.Failed > 0 || tooLarge:
		return step{}
	case !in.expired(admissionDeadline(batchJob)):
		return step{wakeAt: admissionDeadline(batchJob)}
	}
	status := in.draft.DeepCopy()
	in.conditions(status).Set(rayv1.ConditionSubmitterFallback, true, "ImageUnavailable", why+"; using the Ray image")
	return step{draft: status}
}

// usesRayImage reports whether the stored status says that the small image is unavailable.
func (in *inputs) usesRayImage() bool {
	return meta.IsStatusConditionTrue(in.stored.Conditions, rayv1.ConditionSubmitterFallback)
}

// earlySubmitterUnusable reports whether the Job, while it only waited, ran out of pods or became outdated.
func (in *inputs) earlySubmitterUnusable() bool {
	batchJob, state := in.ownSubmitter, in.submitterState()
	return batchJob != nil && state.builtIn && (state.failure != "" || manifest.SubmitterOutdated(batchJob, in.job))
}

// LacksPod reports whether the Job controller has seen a Job that needs a pod, and has made none.
func LacksPod(batchJob *batchv1.Job, pods []*corev1.Pod) bool {
	status := &batchJob.Status
	counts := func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodFailed }
	return batchJob.DeletionTimestamp == nil && status.StartTime != nil && status.Active+status.Succeeded == 0 &&
		len(status.Conditions) == 0 && !slices.ContainsFunc(raypod.OwnedBy(pods, batchJob.UID), counts)
}

func admissionDeadline(batchJob *batchv1.Job) time.Time {
	return batchJob.Status.StartTime.Add(admissionTimeout)
}

// planMissingPod names what refuses the submitter's pod, such as a quota or a LimitRange.
func (in *inputs) planMissingPod() step {
	batchJob := in.ownSubmitter
	if batchJob == nil || !LacksPod(batchJob, in.trackedSubmitterPods) {
		return step{}
	}
	// No watch covers the Job's events, so they are read again, ever less often.
	interval := min(max(in.now.Sub(batchJob.Status.StartTime.Time), time.Second), recheckInterval)
	s := step{wakeAt: in.next(in.now.Add(interval), admissionDeadline(batchJob))}
	switch overdue := in.expired(admissionDeadline(batchJob)); {
	case in.PodRefusal != "":
		message := "the submitter's pod is refused: " + in.PodRefusal
		s.blocker = &raystatus.Blocker{Reason: reasonSubmitterHasNoPod, Message: message, Stalled: overdue}
	case overdue && batchJob.Status.Failed == 0:
		s.blocker = raystatus.Stalled(reasonSubmitterHasNoPod,
			"Job %s cannot create its pod; see its events", batchJob.Name)
	}
	return s
}

// planPodBlocker reports what keeps a submitter's pod from running.
func (in *inputs) planPodBlocker(pod *corev1.Pod) step {
	cause, found := raypod.PodBlocker(pod)
	if !found || raypod.Finished(pod) || manifest.Gated(&pod.Spec) {
		return step{}
	}
	message := "submitter pod " + pod.Name + ": " + cause.String()
	blocker := &raystatus.Blocker{Reason: cause.Reason, Message: message, Stalled: cause.IsStalled(in.now)}
	return step{blocker: blocker, wakeAt: in.next(cause.StallsAt)}
}

// planProxiedPodRetry ends a pod that only its proxy keeps running, so that the Job replaces it.
func (in *inputs) planProxiedPodRetry() step {
	if pod := in.podKeptByProxy(); pod != nil && in.worthAnotherPod(pod) {
		return in.planPodStop(pod, "its submitter has failed, and another container keeps it from being replaced")
	}
	return step{}
}
