package plan

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// runToAsk names the head's run of Ray, or is empty while there is none. It does not wait for readiness:
// an old Ray under a newer rayVersion fails its probe for good. Readiness only starts the asking afresh.
func runToAsk(pods *podSet) string {
	head := pods.head()
	if head == nil || !available(head) {
		return ""
	}
	return fmt.Sprintf("%s/%d/%t", head.UID, raypod.RayRestarts(head), ready(head))
}

// headAccess returns what the running head said to a caller without a token. Each run of Ray is asked
// once, and the condition keeps its answer.
func headAccess(cluster *rayv1.RayCluster, seen *snapshot) rayquery.Access {
	head, was := seen.pods.head(), cluster.Status.Head
	stored := meta.FindStatusCondition(cluster.Status.Conditions, rayv1.ConditionClosed)
	switch {
	case head == nil:
		return rayquery.AccessUnknown
	case stored == nil || stored.Status == metav1.ConditionUnknown:
	case head.UID != was.PodUID || raypod.RayRestarts(head) != was.RestartCount:
	case stored.Status == metav1.ConditionTrue:
		return rayquery.AccessNeedsToken
	default:
		return rayquery.AccessOpen
	}
	return seen.access.Access
}

// planAccess has the head asked whether it is closed, and reports the answer.
func (p *planner) planAccess() {
	conditions := p.conditions()
	switch headAccess(p.cluster, p.seen) {
	case rayquery.AccessNeedsToken:
		conditions.Set(rayv1.ConditionClosed, true, rayv1.ReasonTokenRequired, "the head refuses callers without a token")
		return
	case rayquery.AccessOpen:
		reason, message := p.whyOpen()
		conditions.Set(rayv1.ConditionClosed, false, reason, message)
		p.warn(message)
		return
	case rayquery.AccessUnknown:
	}
	message := "the head's dashboard has not answered the operator yet"
	if policy := manifest.ControlPolicyName(p.cluster); hasPolicy(p.cluster, p.seen, policy) {
		message += "; if NetworkPolicy " + policy + " keeps it out, set spec.rayVersion or spec.networkPolicy"
	}
	conditions.SetUnknown(rayv1.ConditionClosed, rayv1.ReasonNoAnswer, message)
	run := runToAsk(p.pods)
	if run == "" {
		return
	}
	p.askAccess = &rayquery.AccessWant{Cluster: rayquery.ClusterOf(p.cluster), Head: run}
	// A new leader keeps the last one's warning until the head has answered.
	const silent = "the cluster may be open: its head shows no token, and its dashboard does not answer the operator"
	head := p.pods.head()
	if ready(head) && !asksForToken(head) && (p.seen.access.Failing() || slices.Contains(p.stored.Warnings, silent)) {
		p.warn(silent)
	}
}

func (p *planner) whyOpen() (reason, message string) {
	const (
		open   = "the cluster is open, so whoever can reach it can run code on it: "
		tooOld = "its Ray ignores the token, as all before 2.52 do"
	)
	spec := &p.cluster.Spec
	switch {
	case asksForToken(p.pods.head()) && hasPolicy(p.cluster, p.seen, manifest.ControlPolicyName(p.cluster)):
		return rayv1.ReasonRayTooOld, "the cluster is open to its own namespace: " + tooOld + ". NetworkPolicy " +
			manifest.ControlPolicyName(p.cluster) + " keeps the others out, if the network plugin enforces it"
	case asksForToken(p.pods.head()):
		return rayv1.ReasonRayTooOld, open + tooOld
	case spec.AuthOptions != nil && spec.AuthOptions.Mode == rayv1.AuthModeDisabled:
		return rayv1.ReasonAuthDisabled, open + "spec.authOptions.mode is disabled"
	case rayspec.TokenAuth(p.cluster):
		return rayv1.ReasonStartedWithoutToken, open + "its head was started without the token. Restart the pods"
	}
	return rayv1.ReasonStartedWithoutToken,
		open + "it was started without a token. Set spec.authOptions.mode to token, and restart the pods"
}
