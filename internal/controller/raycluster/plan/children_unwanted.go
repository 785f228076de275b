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
)

// planUnwantedChild is for an object that the spec does not ask for.
func (in *inputs) planUnwantedChild(child change.Object) step {
	switch secret, isSecret := child.(*corev1.Secret); {
	case child.GetDeletionTimestamp() != nil:
	case isSecret && manifest.IsOrphanedCA(secret, in.cluster):
		// It is named after an earlier UID, and is adopted so that it goes with the cluster.
		return writeChild(change.Update(secret, in.adopted(secret)))
	case metav1.IsControlledBy(child, in.cluster) && in.madeByOperator(child) && in.obsolete(child):
		return writeChild(change.Delete(child).Because("the spec no longer asks for it"))
	}
	return step{}
}

// madeByOperator is needed as other controllers attach children to a cluster, sometimes with its labels.
func (in *inputs) madeByOperator(child change.Object) bool {
	switch child.(type) {
	case *corev1.ServiceAccount, *rbacv1.Role, *rbacv1.RoleBinding:
		return child.GetName() == manifest.AutoscalerRole(in.cluster).Name
	case *networkingv1.Ingress:
		return child.GetName() == manifest.Ingress(in.cluster).Name
	case *unstructured.Unstructured:
		return child.GetName() == manifest.Route(in.cluster).GetName()
	case *networkingv1.NetworkPolicy, *policyv1.PodDisruptionBudget:
		return child.GetLabels()[rayv1.LabelGroup] != "" || manifest.IsDefaultPolicy(in.cluster, child.GetName())
	}
	return true
}

// obsolete reports whether an unwanted child can go. Running pods may still need it, and data is never
// removed before its cluster.
func (in *inputs) obsolete(child change.Object) bool {
	switch labels := child.GetLabels(); child.(type) {
	case *corev1.Service:
		if labels[rayv1.LabelNodeType] == rayv1.NodeTypeHead {
			return !in.podsPredate(in.children[in.headServiceKey()])
		}
		return labels[rayv1.LabelHeadlessService] != "" || labels[rayv1.LabelOriginatedKind] == rayv1.KindRayCluster
	case *networkingv1.NetworkPolicy:
		return in.cluster.Spec.NetworkPolicy == nil || len(in.pods.byGroup[labels[rayv1.LabelGroup]]) == 0
	case *corev1.ServiceAccount:
		usesIt := func(g rayspec.Group) bool { return g.Template.Spec.ServiceAccountName == child.GetName() }
		return !slices.ContainsFunc(rayspec.Groups(&in.cluster.Spec), usesIt) &&
			!slices.ContainsFunc(in.pods.heads, runsAutoscaler)
	case *rbacv1.Role, *rbacv1.RoleBinding:
		return !slices.ContainsFunc(in.pods.heads, runsAutoscaler)
	case *networkingv1.Ingress, *policyv1.PodDisruptionBudget, *unstructured.Unstructured:
		return true
	}
	return false
}

// podsPredate reports whether a pod may have been made before a Service, which may not exist yet.
func (in *inputs) podsPredate(service change.Object) bool {
	return slices.ContainsFunc(in.pods.own, func(pod *corev1.Pod) bool {
		return service == nil || !pod.CreationTimestamp.After(service.GetCreationTimestamp().Time)
	})
}
