package cluster

import (
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/diagnose"
	"github.com/remora-ray/remora/internal/manifest"
	"github.com/remora-ray/remora/internal/raywatch"
)

// headAccess returns what the running head said to a caller without a token. Each run of Ray is asked
// once, and the condition keeps its answer.
func headAccess(cluster *rayv1.RayCluster, seen *snapshot) raywatch.Access {
	head, was := seen.pods.head(), cluster.Status.Head
	stored := meta.FindStatusCondition(cluster.Status.Conditions, rayv1.ConditionClosed)
	switch {
	case head == nil:
		return raywatch.AccessUnknown
	case stored == nil || stored.Status == metav1.ConditionUnknown:
	case head.UID != was.PodUID || diagnose.RayRestarts(head) != was.RestartCount:
	case stored.Status == metav1.ConditionTrue:
		return raywatch.AccessNeedsToken
	default:
		return raywatch.AccessOpen
	}
	return seen.access.Access
}

// needsControlPolicy reports whether a cluster that should have a token may run a Ray that ignores it.
// rayVersion only stands in until the head has answered.
func needsControlPolicy(cluster *rayv1.RayCluster, seen *snapshot) bool {
	byDefault := manifest.HasDefaultToken(cluster)
	if !byDefault && (cluster.Spec.AuthOptions == nil || cluster.Spec.AuthOptions.Mode != rayv1.AuthModeToken) {
		return false
	}
	switch headAccess(cluster, seen) {
	case raywatch.AccessNeedsToken:
		return false
	case raywatch.AccessOpen:
		return asksForToken(seen.pods.head())
	default:
		return controlPolicyOf(cluster, seen) != nil || byDefault && !manifest.RayAtLeast(&cluster.Spec, 2, 52)
	}
}

func controlPolicyOf(cluster *rayv1.RayCluster, seen *snapshot) *networkingv1.NetworkPolicy {
	policy, _ := seen.children[childKey{"NetworkPolicy", manifest.ControlPolicyName(cluster)}].(*networkingv1.NetworkPolicy)
	if policy == nil || !metav1.IsControlledBy(policy, cluster) {
		return nil
	}
	return policy
}

// planAccess has the head asked whether it is closed, and reports the answer.
func (p *plan) planAccess() {
	conditions, head, run := p.conditions(), p.pods.head(), headRun(p.pods)
	switch headAccess(p.cluster, p.seen) {
	case raywatch.AccessNeedsToken:
		conditions.Set(rayv1.ConditionClosed, true, rayv1.ReasonTokenRequired, "the head refuses callers without a token")
		return
	case raywatch.AccessOpen:
		reason, message := p.whyOpen()
		conditions.Set(rayv1.ConditionClosed, false, reason, message)
		p.warn(message)
		return
	case raywatch.AccessUnknown:
	}
	if run != "" {
		p.askAccess = &raywatch.AccessWant{Cluster: raywatch.ClusterOf(p.cluster), Head: run}
	}
	stored := meta.FindStatusCondition(p.stored.Conditions, rayv1.ConditionClosed)
	// A new leader keeps the last one's finding until it has tried for itself.
	silent := p.seen.access.Failing() || stored != nil && stored.Reason == rayv1.ReasonHeadNotAnswering
	if run == "" || !silent {
		conditions.SetUnknown(rayv1.ConditionClosed, rayv1.ReasonHeadNotAsked, "the head is asked once it is ready")
		return
	}
	message := "the operator gets no answer from the head's dashboard"
	if policy := controlPolicyOf(p.cluster, p.seen); policy != nil {
		message += "; NetworkPolicy " + policy.Name + " may keep it out"
	}
	conditions.SetUnknown(rayv1.ConditionClosed, rayv1.ReasonHeadNotAnswering, message)
	if !asksForToken(head) {
		p.warn("the cluster may be open: its head shows no token, and " + message)
	}
}

func (p *plan) whyOpen() (reason, message string) {
	const (
		open   = "the cluster is open, so whoever can reach it can run code on it: "
		tooOld = "its Ray ignores the token, as all before 2.52 do"
	)
	spec := &p.cluster.Spec
	switch {
	case asksForToken(p.pods.head()) && controlPolicyOf(p.cluster, p.seen) != nil:
		return rayv1.ReasonRayTooOld, "the cluster is open to its own namespace: " + tooOld + ". NetworkPolicy " +
			manifest.ControlPolicyName(p.cluster) + " keeps the others out, if the network plugin enforces it"
	case asksForToken(p.pods.head()):
		return rayv1.ReasonRayTooOld, open + tooOld
	case spec.AuthOptions != nil && spec.AuthOptions.Mode == rayv1.AuthModeDisabled:
		return rayv1.ReasonAuthDisabled, open + "spec.authOptions.mode is disabled"
	case manifest.TokenAuth(p.cluster):
		return rayv1.ReasonStartedWithoutToken, open + "its head was started without the token. Restart the pods"
	}
	return rayv1.ReasonStartedWithoutToken,
		open + "it was started without a token. Set spec.authOptions.mode to token, and restart the pods"
}
