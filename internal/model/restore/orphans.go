package restore

import (
	"encoding/base64"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// IsOrphanedPod reports whether a pod has no owner, and was made by this operator or by KubeRay for
// a cluster of this name. Labels alone do not show that, as users copy them to pods of their own.
func IsOrphanedPod(pod *corev1.Pod, cluster *rayv1.RayCluster) bool {
	marked := pod.Annotations[rayv1.AnnotationTemplateHash] != "" ||
		pod.Labels[rayv1.LabelCreatedBy] == rayv1.CreatedBy
	if len(pod.OwnerReferences) > 0 || pod.Labels[rayv1.LabelCluster] != cluster.Name || !marked {
		return false
	}
	prefix := rayspec.WorkerPodPrefix(cluster.Name, pod.Labels[rayv1.LabelGroup])
	if pod.Labels[rayv1.LabelNodeType] == rayv1.NodeTypeHead {
		prefix = rayspec.HeadPodPrefix(cluster)
		if pod.Name+"-" == prefix || pod.Name == cluster.Spec.HeadGroupSpec.Template.Name {
			return true
		}
	}
	const randomCharacters = 5
	suffix, found := strings.CutPrefix(pod.Name, prefix)
	return found && len(suffix) == randomCharacters
}

// HasCertificate reports whether a pod's certificate is from the operator's CA, which is named after
// the cluster's UID. Such a pod cannot talk to those of a restored cluster.
func HasCertificate(pod *corev1.Pod) bool { return pod.Annotations[rayv1.AnnotationIssuer] != "" }

// IsOrphanedCA reports whether a Secret has no owner, and holds the CA that this operator made for a
// cluster of this name.
func IsOrphanedCA(secret *corev1.Secret, cluster *rayv1.RayCluster) bool {
	return len(secret.OwnerReferences) == 0 && secret.Labels[rayv1.LabelCluster] == cluster.Name &&
		secret.Type == corev1.SecretTypeTLS && strings.HasPrefix(secret.Name, rayspec.CASecretPrefix(cluster))
}

// IsUsersToken reports whether a token's Secret shows that no operator made it. Theirs name no maker.
func IsUsersToken(secret *corev1.Secret) bool {
	token, err := base64.StdEncoding.DecodeString(string(secret.Data[rayv1.AuthTokenKey]))
	return err != nil || len(token) != manifest.TokenBytes || len(secret.Data) != 1 || FromUserManifest(secret)
}

// FromUserManifest reports whether an object was made by kubectl apply, Argo CD, Helm or Flux.
func FromUserManifest(object metav1.Object) bool {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	return annotations[corev1.LastAppliedConfigAnnotation] != "" ||
		annotations["argocd.argoproj.io/tracking-id"] != "" ||
		labels["app.kubernetes.io/managed-by"] != "" || labels["kustomize.toolkit.fluxcd.io/name"] != ""
}
