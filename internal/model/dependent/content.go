package dependent

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/remora-ray/remora/internal/model/change"
)

// mergeContent moves all but desired's metadata into merged, or reports that only a new object can have it.
// The two are of one kind, which must have a case here.
func mergeContent(merged, desired change.Object, previous managedKeys) (inPlace bool, err error) {
	switch merged := merged.(type) {
	case *corev1.Service:
		return mergeService(merged, desired.(*corev1.Service), previous), nil
	case *networkingv1.NetworkPolicy:
		merged.Spec = desired.(*networkingv1.NetworkPolicy).Spec
	case *policyv1.PodDisruptionBudget:
		merged.Spec = desired.(*policyv1.PodDisruptionBudget).Spec
	case *networkingv1.Ingress:
		// KubeRay copied this from the cluster, passwords and all.
		delete(merged.Annotations, corev1.LastAppliedConfigAnnotation)
		spec := desired.(*networkingv1.Ingress).Spec
		// The API server fills in the default class.
		spec.IngressClassName = cmp.Or(spec.IngressClassName, merged.Spec.IngressClassName)
		merged.Spec = spec
	case *rbacv1.Role:
		merged.Rules = desired.(*rbacv1.Role).Rules
	case *rbacv1.RoleBinding:
		merged.Subjects = desired.(*rbacv1.RoleBinding).Subjects
	case *unstructured.Unstructured:
		spec, _ := merged.Object["spec"].(map[string]any)
		wanted, _ := desired.(*unstructured.Unstructured).Object["spec"].(map[string]any)
		merged.Object["spec"] = mergeMap(spec, wanted, nil)
	case *corev1.Secret, *corev1.ServiceAccount, *corev1.PersistentVolumeClaim:
		// Their content is set once. Running pods depend on it.
	default:
		return false, fmt.Errorf("the operator has no rule for updating a %s", change.Kind(merged))
	}
	return true, nil
}
