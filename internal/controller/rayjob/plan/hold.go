package plan

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// An attempt is held until its head has said that the ID is free and its submitter is ready. Until
// then nothing can have reached Ray, so a lost head or an edit costs no attempt. The end of the hold
// is stored before any submitter is released.

// held reports whether nothing can have been submitted.
func (in *inputs) held() bool {
	if head := in.status.Head; head != nil {
		return head.Held
	}
	return in.status.JobDeploymentStatus == rayv1.JobDeploymentStatusInitializing && in.submitter().waitsForRelease
}

// endHoldIfSafe changes the head of the next status. answered is as in poll.
func (in *inputs) endHoldIfSafe(head *rayv1.JobHead, answered bool) {
	if answered && !in.Ray.Failing() && in.canSubmitTo(head) && in.submitter().ready {
		head.Held = false
	}
}

// clearedToSubmit reports whether the stored status has ended the hold, and the job can be submitted to its head.
func (in *inputs) clearedToSubmit() bool {
	pinned := in.job.Status.Head
	return pinned != nil && !pinned.Held && in.canSubmitTo(pinned)
}

// canSubmitTo reports whether the job is valid, and this very head has said that it never had it.
func (in *inputs) canSubmitTo(head *rayv1.JobHead) bool {
	return in.invalid == nil && head.Session == in.Ray.Session && in.Ray.Unknown() && !in.jobReachedRay()
}

// planRelease lets a waiting submitter submit, to the attempt's session alone.
func (in *inputs) planRelease(pod *corev1.Pod) step {
	if pod.Annotations[rayv1.AnnotationRelease] != "" || pod.DeletionTimestamp != nil || raypod.Finished(pod) {
		return step{}
	}
	released := pod.DeepCopy()
	metav1.SetMetaDataAnnotation(&released.ObjectMeta, rayv1.AnnotationRelease, cmp.Or(in.status.Head.Session, "any"))
	return write(change.Patch(pod, released))
}

// planStartOver returns an attempt that has submitted nothing to Initializing.
func (in *inputs) planStartOver() step {
	s := step{status: in.status.DeepCopy()}
	s.status.JobDeploymentStatus = rayv1.JobDeploymentStatusInitializing
	s.status.Head, s.status.DashboardURL, s.status.JobStatusCheckFailureStartTime = nil, "", nil
	if loss := in.headLoss(); in.status.Head != nil && loss != "" {
		s.events = []change.Event{change.Warning("Run", rayv1.ReasonHeadLostEarly,
			"The job waits for a new head, as %s before it was submitted", loss)}
	}
	return s
}
