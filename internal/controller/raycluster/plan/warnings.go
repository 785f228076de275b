package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/kuberay"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// planWarnings names what is wrong around a cluster, and is not for the operator to mend.
func (in *inputs) planWarnings() (s step) {
	if pod := first(in.pods.foreign, active); pod != nil {
		s.add(warn("Pod " + pod.Name + " has this cluster's labels but is not its own. " +
			"The operator leaves it alone; Ray's autoscaler would count it"))
	}
	s.add(warn(in.securityWarnings()...), in.planSharedKeyWarnings())
	if err := in.snapshot.BudgetsError; err != nil {
		s.add(in.warnAndRecheck("disruptionBudget: has no effect, as the operator cannot " + err.Error()))
	}
	return s
}

func (in *inputs) securityWarnings() (warnings []string) {
	options := in.cluster.Spec.AuthOptions
	if options != nil && options.Mode == "" && in.cluster.Status.AuthMode == rayv1.AuthModeDisabled {
		warnings = append(warnings, "spec.authOptions.mode: is unset, and this cluster was started without a token, "+
			"so it is open to all; set it to token and restart the pods")
	}
	if in.pods.head == nil || terminating(in.pods.head) {
		return warnings
	}
	_, drift := in.securityDrift()
	warnings = append(warnings, drift...)
	if slices.ContainsFunc(in.pods.own, kuberay.IssuesCertificate) {
		warnings = append(warnings, "spec.tlsOptions: pods that KubeRay made hold certificates of 90 days, "+
			"which Ray never reloads; restart them before those end")
	}
	return warnings
}

// planSecretWarning is for a token or CA that was deleted and made anew under running pods. Those
// hold the old one, and cannot talk to newer pods.
func (in *inputs) planSecretWarning(secret *corev1.Secret) step {
	usesIt := usesToken
	if secret.Name == rayspec.CASecretName(in.cluster) {
		usesIt = usesTLS
	}
	holdsOldOne := func(pod *corev1.Pod) bool {
		running := rayStatus(pod).State.Running
		return active(pod) && running != nil && running.StartedAt.Before(&secret.CreationTimestamp) && usesIt(pod)
	}
	if !slices.ContainsFunc(in.pods.own, holdsOldOne) {
		return step{}
	}
	return warn("Secret " + secret.Name +
		" is newer than some running pods, which still use the one before it; restart them")
}

// planSharedKeyWarnings is for a second head that KubeRay or an earlier release has started. Stopping
// either would end someone's work.
func (in *inputs) planSharedKeyWarnings() (s step) {
	const path = "spec.gcsFaultToleranceOptions.externalStorageNamespace: "
	if other := first(in.keyUsers.heads, active); other != nil && in.pods.head != nil {
		s.add(in.warnAndRecheck(path + "the head of " + in.describeClusterOf(other) +
			" uses the same keys in Redis; whichever head ends first is not replaced while the other runs"))
	}
	if others := in.keyUsers.possibleClusters; len(others) > 0 {
		s.add(in.warnAndRecheck(path + "RayCluster " + others[0].Name + " has the same one, and takes its " +
			"Redis address from elsewhere; if that is the same Redis, the two corrupt each other's state"))
	}
	return s
}
