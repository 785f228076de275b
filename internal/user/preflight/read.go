package preflight

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

const pageSize = 500

// fleet is what the verdicts rest on.
type fleet struct {
	clusters []*rayv1.RayCluster
	jobs     []*rayv1.RayJob
	services []*rayv1.RayService
	cronJobs []*rayv1.RayCronJob
	// pods are by their controller's UID, without those that are being deleted.
	pods map[types.UID][]*corev1.Pod
	// ownerless are the pods without an owner, by the cluster that their label names.
	ownerless map[objectKey][]*corev1.Pod
	// named holds the clusters, Services, Ingresses and NetworkPolicies.
	named map[objectKey]change.Object
}

type objectKey struct{ kind, namespace, name string }

func keyOf(object change.Object) objectKey {
	return objectKey{change.Kind(object), object.GetNamespace(), object.GetName()}
}

func newFleet() *fleet {
	return &fleet{
		pods: map[types.UID][]*corev1.Pod{}, ownerless: map[objectKey][]*corev1.Pod{}, named: map[objectKey]change.Object{},
	}
}

func (f *fleet) add(object change.Object) {
	switch object := object.(type) {
	case *rayv1.RayCluster:
		f.clusters, f.named[keyOf(object)] = append(f.clusters, object), object
	case *rayv1.RayJob:
		f.jobs = append(f.jobs, object)
	case *rayv1.RayService:
		f.services = append(f.services, object)
	case *rayv1.RayCronJob:
		f.cronJobs = append(f.cronJobs, object)
	case *corev1.Pod:
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil && object.DeletionTimestamp == nil {
			f.pods[owner.UID] = append(f.pods[owner.UID], object)
		} else if object.DeletionTimestamp == nil {
			key := objectKey{rayv1.KindRayCluster, object.Namespace, object.Labels[rayv1.LabelCluster]}
			f.ownerless[key] = append(f.ownerless[key], object)
		}
	default:
		f.named[keyOf(object)] = object
	}
}

func (f *fleet) clusterNamed(namespace, name string) *rayv1.RayCluster {
	cluster, _ := f.named[objectKey{rayv1.KindRayCluster, namespace, name}].(*rayv1.RayCluster)
	return cluster
}

// reader lists objects in some namespaces, or in all.
type reader struct {
	server     client.Reader
	namespaces []string
}

func (r reader) fleet(ctx context.Context) (*fleet, error) {
	all := newFleet()
	for _, list := range []client.ObjectList{&rayv1.RayClusterList{}, &rayv1.RayJobList{}, &rayv1.RayServiceList{}, &rayv1.RayCronJobList{}} {
		if err := r.each(ctx, list, all.add); err != nil && !meta.IsNoMatchError(err) { // Older KubeRays lack some kinds.
			return nil, err
		}
	}
	made := client.MatchingLabels{rayv1.LabelCreatedBy: rayv1.CreatedBy}
	return all, errors.Join(
		r.each(ctx, &corev1.PodList{}, all.add, client.MatchingLabels{rayv1.LabelNodeType: rayv1.NodeTypeHead}),
		r.each(ctx, &corev1.PodList{}, all.add, client.MatchingLabels{rayv1.LabelNodeType: rayv1.NodeTypeWorker}),
		r.each(ctx, &corev1.ServiceList{}, all.add),
		r.each(ctx, &networkingv1.IngressList{}, all.add, made),
		r.each(ctx, &networkingv1.NetworkPolicyList{}, all.add, made))
}

func (r reader) each(ctx context.Context, blank client.ObjectList, use func(change.Object), filters ...client.ListOption) error {
	namespaces := r.namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		for next, more := "", true; more; more = next != "" {
			page, _ := blank.DeepCopyObject().(client.ObjectList)
			if err := r.server.List(ctx, page, append(filters, client.InNamespace(namespace), client.Limit(pageSize), client.Continue(next))...); err != nil {
				return fmt.Errorf("read the cluster: %w", err)
			}
			_ = meta.EachListItem(page, func(item runtime.Object) error { // It is a list, and use cannot fail.
				if object, ok := item.(change.Object); ok {
					use(object)
				}
				return nil
			})
			next = page.GetContinue()
		}
	}
	return nil
}
