package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// chooseIssuer turns to openssl in the Ray image once a pod has failed to pull our image, which a
// tenant may have no access to. The choice is stored before any pod is replaced for it.
func (p *planner) chooseIssuer() {
	if slices.ContainsFunc(p.pods.all, cannotPullIssuer) {
		p.conditions().Set(rayv1.ConditionCertificateFallback, true, "SubmitterImageUnavailable",
			"a pod could not pull "+p.options.Manifest.SubmitterImage+", so certificates are issued with openssl in the Ray image")
	}
}

func cannotPullIssuer(pod *corev1.Pod) bool {
	return pod.Annotations[rayv1.AnnotationIssuer] == manifest.IssuerSubmitter && raypod.CannotPull(pod, rayspec.CertificateContainer)
}

func (p *planner) certificateWillNotCome(pod *corev1.Pod) bool {
	if wait := raypod.ContainerStatus(pod, rayspec.KubeRayCertificateWait); wait != nil {
		return wait.State.Terminated == nil && pod.Status.Phase == corev1.PodPending
	}
	return cannotPullIssuer(pod) && meta.IsStatusConditionTrue(p.stored.Conditions, rayv1.ConditionCertificateFallback)
}
