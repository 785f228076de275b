package kuberay

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// IssuesCertificate reports whether a pod's certificate is KubeRay's to issue.
func IssuesCertificate(pod *corev1.Pod) bool {
	return raypod.ContainerStatus(pod, rayspec.KubeRayCertificateWait) != nil
}

// AwaitsCertificate reports whether a pod cannot start until KubeRay issues its certificate.
func AwaitsCertificate(pod *corev1.Pod) bool {
	wait := raypod.ContainerStatus(pod, rayspec.KubeRayCertificateWait)
	return wait != nil && wait.State.Terminated == nil && pod.Status.Phase == corev1.PodPending
}
