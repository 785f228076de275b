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

// setCertificateFallback turns to openssl in the Ray image once a pod has failed to pull our image, which a
// tenant may have no access to. New pods are built from that condition.
func (in *inputs) setCertificateFallback(status *rayv1.RayClusterStatus) {
	if slices.ContainsFunc(in.pods.own, cannotPullIssuer) {
		message := "a pod could not pull " + in.settings.Manifest.SubmitterImage +
			", so certificates are issued with openssl in the Ray image"
		in.conditions(status).Set(rayv1.ConditionCertificateFallback, true, "SubmitterImageUnavailable", message)
	}
}

func cannotPullIssuer(pod *corev1.Pod) bool {
	return pod.Annotations[rayv1.AnnotationIssuer] == manifest.IssuerSubmitter &&
		raypod.CannotPull(pod, rayspec.CertificateContainer)
}

// certificateWillNotCome reports whether a pod waits for its certificate in vain. A failed pull counts only
// once the fallback is stored, or the replacement could fail the same way.
func (in *inputs) certificateWillNotCome(pod *corev1.Pod) bool {
	return kuberay.AwaitsCertificate(pod) ||
		cannotPullIssuer(pod) && in.storedAsTrue(rayv1.ConditionCertificateFallback)
}
