package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/kuberay"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// chooseIssuer turns to openssl in the Ray image once a pod has failed to pull our image, which a tenant
// may have no access to. It sets that in status, and returns the inputs to build new pods from.
func (in *inputs) chooseIssuer(status *rayv1.RayClusterStatus) *inputs {
	if !slices.ContainsFunc(in.pods.own, cannotPullIssuer) {
		return in
	}
	message := "a pod could not pull " + in.settings.Manifest.SubmitterImage +
		", so certificates are issued with openssl in the Ray image"
	in.conditions(status).Set(rayv1.ConditionCertificateFallback, true, "SubmitterImageUnavailable", message)
	chosen, cluster := *in, *in.cluster
	chosen.cluster, cluster.Status = &cluster, *status.DeepCopy()
	return &chosen
}

func cannotPullIssuer(pod *corev1.Pod) bool {
	return pod.Annotations[rayv1.AnnotationIssuer] == manifest.IssuerSubmitter &&
		raypod.CannotPull(pod, rayspec.CertificateContainer)
}

// certificateWillNotCome waits for the fallback to be stored, or the replacement could fail the same way.
func (in *inputs) certificateWillNotCome(pod *corev1.Pod) bool {
	return kuberay.AwaitsCertificate(pod) ||
		cannotPullIssuer(pod) && in.storedAsTrue(rayv1.ConditionCertificateFallback)
}
