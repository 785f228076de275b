package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/restore"
)

// planUnwantedChild is for an object that the spec does not ask for.
func (in *inputs) planUnwantedChild(child change.Object) step {
	switch secret, isSecret := child.(*corev1.Secret); {
	case child.GetDeletionTimestamp() != nil:
	case isSecret && restore.IsOrphanedCA(secret, in.cluster):
		// It is named after an earlier UID, and is adopted so that it goes with the cluster.
		return writeStep(change.Update(secret, in.adopted(secret)))
	case metav1.IsControlledBy(child, in.cluster) && in.obsolete(child):
		return writeStep(change.Delete(child).Because("the spec no longer asks for it"))
	}
	return step{}
}

// obsolete reports whether an unwanted child can go. Running pods may still need it, and data is never
// removed before its cluster. Its name or labels must show that it is the operator's, as other controllers
// attach children to a cluster too.
func (in *inputs) obsolete(child change.Object) bool {
	name, labels := child.GetName(), child.GetLabels()
	isOurPolicy := labels[rayv1.LabelGroup] != "" || manifest.IsDefaultPolicy(in.cluster, name)
	autoscalerLeftIt := name == rayspec.AutoscalerRoleName(in.cluster) &&
		!slices.ContainsFunc(in.pods.heads, runsAutoscaler)
	switch child.(type) {
	case *corev1.Service:
		if labels[rayv1.LabelNodeType] == rayv1.NodeTypeHead {
			return !in.podsPredate(in.children[in.headServiceKey()])
		}
		return labels[rayv1.LabelHeadlessService] != "" || labels[rayv1.LabelOriginatedKind] == rayv1.KindRayCluster
	case *networkingv1.NetworkPolicy:
		groupIsEmpty := len(in.pods.byGroup[labels[rayv1.LabelGroup]]) == 0
		return isOurPolicy && (in.cluster.Spec.NetworkPolicy == nil || groupIsEmpty)
	case *policyv1.PodDisruptionBudget:
		return isOurPolicy
	case *corev1.ServiceAccount:
		usesIt := func(g rayspec.Group) bool { return g.Template.Spec.ServiceAccountName == name }
		return autoscalerLeftIt && !slices.ContainsFunc(rayspec.Groups(&in.cluster.Spec), usesIt)
	case *rbacv1.Role, *rbacv1.RoleBinding:
		return autoscalerLeftIt
	case *networkingv1.Ingress:
		return name == rayspec.IngressName(in.cluster)
	case *unstructured.Unstructured:
		return name == rayspec.RouteName(in.cluster)
	}
	return false
}

// podsPredate reports whether a pod may have been made before a Service, which may not exist yet.
func (in *inputs) podsPredate(service change.Object) bool {
	return slices.ContainsFunc(in.pods.own, func(pod *corev1.Pod) bool {
		return service == nil || !pod.CreationTimestamp.After(service.GetCreationTimestamp().Time)
	})
}
