package plan

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// A job must reach Ray at most once in an attempt, whenever the operator or the head dies. So a
// submission is led up to in this order:
//
//  1. Pin. As the attempt becomes Running, status.head records the head that it may submit to (pinHead).
//  2. Hold. Nothing may submit while status.head.held is true, or before the pin. Meanwhile a lost head
//     or an edit costs no attempt (planStartOver).
//  3. End of the hold. That head has said that the ID is free, and the submitter is ready
//     (endHoldIfSafe). This only changes the status, and lets nothing submit yet.
//  4. Go-ahead. A later reconcile reads that status back (clearedToSubmit), and lets the submitter go.
//     It releases a built-in submitter by annotating its pod (planRelease), opens the scheduling gate
//     of a pod with a user's command (planOpenGates), or in HTTPMode has the watcher submit.
//
// A mark is no part of this. It is the RayJob's UID in the metadata of the job in Ray. status.head.marked
// says that the submitter adds it, so that a job without it is foreign (isOwnJob).

// heldInDraft reports whether the draft says that nothing can have been submitted. Its being false
// allows nothing: see clearedToSubmit.
func (in *inputs) heldInDraft() bool {
	if head := in.draft.Head; head != nil {
		return head.Held
	}
	return in.draft.JobDeploymentStatus == rayv1.JobDeploymentStatusInitializing &&
		in.submitterState().cannotSubmitEarly
}

// endHoldIfSafe changes the head of a draft.
func (in *inputs) endHoldIfSafe(head *rayv1.JobHead, poll *poll) {
	if poll.answered && !in.Ray.Failing() && in.canSubmitTo(head) && in.submitterState().ready {
		head.Held = false
	}
}

// holdEndStored reports whether the API server has the end of the hold, which a crash then cannot undo.
func (in *inputs) holdEndStored() bool { return in.stored.Head != nil && !in.stored.Head.Held }

func (in *inputs) clearedToSubmit() bool { return in.holdEndStored() && in.canSubmitTo(in.stored.Head) }

// canSubmitTo reports whether the job is valid, and this very head has said that it never had it.
func (in *inputs) canSubmitTo(head *rayv1.JobHead) bool {
	return in.specBlocker == nil && head.Session == in.Ray.Session && in.Ray.Unknown() && !in.jobReachedRay()
}

// planRelease lets a waiting submitter submit, to the attempt's session alone.
func (in *inputs) planRelease(pod *corev1.Pod) step {
	if pod.Annotations[rayv1.AnnotationRelease] != "" || pod.DeletionTimestamp != nil || raypod.Finished(pod) {
		return step{}
	}
	released := pod.DeepCopy()
	metav1.SetMetaDataAnnotation(&released.ObjectMeta, rayv1.AnnotationRelease, cmp.Or(in.draft.Head.Session, "any"))
	return writeStep(change.UpdateUnlocked(pod, released))
}

// planStartOver returns an attempt that has submitted nothing to Initializing.
func (in *inputs) planStartOver() step {
	s := step{draft: in.draft.DeepCopy()}
	s.draft.JobDeploymentStatus = rayv1.JobDeploymentStatusInitializing
	s.draft.Head, s.draft.DashboardURL, s.draft.JobStatusCheckFailureStartTime = nil, "", nil
	if loss := in.headLoss(); in.draft.Head != nil && loss != "" {
		s.events = []change.Event{change.Warning("Run", rayv1.ReasonHeadLostEarly,
			"The job waits for a new head, as %s before it was submitted", loss)}
	}
	return s
}
