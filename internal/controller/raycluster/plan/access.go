package plan

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

const warningMayBeOpen = "the cluster may be open: " +
	"its head shows no token, and its dashboard does not answer the operator"

// accessRun names the head's run of Ray, or is empty while there is none. It does not wait for readiness:
// an old Ray under a newer rayVersion fails its probe for good. Readiness only starts the poll afresh.
func accessRun(head *corev1.Pod) string {
	if head == nil || !available(head) {
		return ""
	}
	return fmt.Sprintf("%s/%d/%t", head.UID, raypod.RayRestarts(head), ready(head))
}

// headAccess returns what the running head said to a caller without a token. Each run of Ray is polled
// until it answers once, and the condition Closed keeps that answer.
func (in *inputs) headAccess() rayquery.Access {
	head, was, closed := in.pods.head, in.stored.Status.Head, in.storedCondition(rayv1.ConditionClosed)
	if head == nil {
		return rayquery.AccessUnknown
	}
	switch sameRun := head.UID == was.PodUID && raypod.RayRestarts(head) == was.RestartCount; {
	case !sameRun || closed == nil || closed.Status == metav1.ConditionUnknown:
		return in.snapshot.Access.Access
	case closed.Status == metav1.ConditionTrue:
		return rayquery.AccessNeedsToken
	}
	return rayquery.AccessOpen
}

// updateClosedCondition says in status whether the head needs a token. It returns the poll that is needed
// to know more, or nil.
func (in *inputs) updateClosedCondition(status *rayv1.RayClusterStatus) (poll *rayquery.AccessWant, warnings []string) {
	conditions, head := in.conditions(status), in.pods.head
	switch in.headAccess() {
	case rayquery.AccessNeedsToken:
		conditions.Set(rayv1.ConditionClosed, true, rayv1.ReasonTokenRequired,
			"the head refuses callers without a token")
		return nil, nil
	case rayquery.AccessOpen:
		reason, message := in.whyOpen()
		conditions.Set(rayv1.ConditionClosed, false, reason, message)
		return nil, []string{message}
	case rayquery.AccessUnknown:
	}
	message := "the head's dashboard has not answered the operator yet"
	if in.hasControlPolicy() {
		message += "; if NetworkPolicy " + manifest.ControlPolicyName(in.cluster) +
			" keeps it out, set spec.rayVersion or spec.networkPolicy"
	}
	conditions.SetUnknown(rayv1.ConditionClosed, rayv1.ReasonNoAnswer, message)
	run := accessRun(head)
	if run == "" {
		return nil, nil
	}
	// A new leader keeps the last one's warning until the head has answered.
	silent := in.snapshot.Access.Failing() || slices.Contains(in.stored.Status.Warnings, warningMayBeOpen)
	if silent && ready(head) && !usesToken(head) {
		warnings = []string{warningMayBeOpen}
	}
	return &rayquery.AccessWant{Cluster: rayquery.ClusterOf(in.cluster), Head: run}, warnings
}

func (in *inputs) whyOpen() (reason, message string) {
	const (
		open   = "the cluster is open, so whoever can reach it can run code on it: "
		tooOld = "its Ray ignores the token, as all before 2.52 do"
	)
	switch options := in.cluster.Spec.AuthOptions; {
	case usesToken(in.pods.head) && in.hasControlPolicy():
		return rayv1.ReasonRayTooOld, "the cluster is open to its own namespace: " + tooOld + ". NetworkPolicy " +
			manifest.ControlPolicyName(in.cluster) + " keeps the others out, if the network plugin enforces it"
	case usesToken(in.pods.head):
		return rayv1.ReasonRayTooOld, open + tooOld
	case options != nil && options.Mode == rayv1.AuthModeDisabled:
		return rayv1.ReasonAuthDisabled, open + "spec.authOptions.mode is disabled"
	case rayspec.TokenAuth(in.cluster):
		return rayv1.ReasonStartedWithoutToken, open + "its head was started without the token. Restart the pods"
	}
	return rayv1.ReasonStartedWithoutToken,
		open + "it was started without a token. Set spec.authOptions.mode to token, and restart the pods"
}
