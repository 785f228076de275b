package kube

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/manifest"
)

var (
	// DefaultSelector is the CacheSelector of Services, and of every kind with a LazyWatch.
	DefaultSelector = mustParse(rayv1.LabelManaged)
	// SubmitterPodSelector selects the pods of submitter Jobs, which have a cache of their own.
	SubmitterPodSelector = mustParse(rayv1.LabelOriginatedKind + "=" + rayv1.KindRayJob + ",!" + rayv1.LabelNodeType)

	createdByOperator = mustParse(rayv1.LabelCreatedBy + "=" + rayv1.CreatedBy)
)

// CacheSelector returns the labels that an object of some kind needs to enter the cache. They keep other
// people's objects out of the operator's memory.
func CacheSelector(kind client.Object) labels.Selector {
	switch kind.(type) {
	case *rayv1.RayCluster, *rayv1.RayJob, *rayv1.RayService, *rayv1.RayCronJob, *v1alpha1.RayClusterPool,
		*corev1.LimitRange:
		return labels.Everything()
	case *networkingv1.NetworkPolicy:
		return labels.Everything() // Other people's decide whether one of ours would open a pod.
	case *corev1.Pod:
		return mustParse(rayv1.LabelNodeType + " in (" + rayv1.NodeTypeHead + "," + rayv1.NodeTypeWorker + ")")
	case *corev1.Secret, *corev1.PersistentVolumeClaim:
		return mustParse(rayv1.LabelCluster)
	case *discoveryv1.EndpointSlice:
		return mustParse(rayv1.LabelServe)
	case *corev1.ServiceAccount, *rbacv1.Role, *rbacv1.RoleBinding, *networkingv1.Ingress, *batchv1.Job:
		return createdByOperator
	case *unstructured.Unstructured:
		if kind.GetObjectKind().GroupVersionKind() == manifest.RouteKind {
			return createdByOperator
		}
		return labels.Everything() // A batch scheduler's groups. KubeRay's have no label to select them by.
	}
	return DefaultSelector
}

func mustParse(selector string) labels.Selector {
	parsed, err := labels.Parse(selector)
	if err != nil {
		panic(err) // The selectors are constants.
	}
	return parsed
}
