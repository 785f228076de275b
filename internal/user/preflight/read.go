package preflight

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
)

const (
	rayPodLabels    = rayv1.LabelNodeType + " in (" + rayv1.NodeTypeHead + "," + rayv1.NodeTypeWorker + ")"
	submitterLabels = rayv1.LabelOriginatedKind + "=" + rayv1.KindRayJob + ",!" + rayv1.LabelNodeType
)

// sources are what the planners get to see. Most have no selector, as anyone's object may have a child's name.
var sources = []struct {
	kind   string
	list   client.ObjectList
	labels string
	// optional says that the user need not have the right to list it.
	optional bool
}{
	{kind: rayv1.KindRayCluster, list: &rayv1.RayClusterList{}},
	{kind: rayv1.KindRayJob, list: &rayv1.RayJobList{}},
	{kind: rayv1.KindRayService, list: &rayv1.RayServiceList{}},
	{kind: rayv1.KindRayCronJob, list: &rayv1.RayCronJobList{}},
	{kind: "Pod", list: &corev1.PodList{}, labels: rayPodLabels},
	{kind: "Pod", list: &corev1.PodList{}, labels: submitterLabels},
	{kind: "Service", list: &corev1.ServiceList{}},
	{kind: "Ingress", list: &networkingv1.IngressList{}},
	{kind: "NetworkPolicy", list: &networkingv1.NetworkPolicyList{}},
	{kind: "Job", list: &batchv1.JobList{}, labels: rayv1.LabelCreatedBy + "=" + rayv1.CreatedBy, optional: true},
	{kind: "ServiceAccount", list: &corev1.ServiceAccountList{}, optional: true},
	{kind: "Role", list: &rbacv1.RoleList{}, optional: true},
	{kind: "RoleBinding", list: &rbacv1.RoleBindingList{}, optional: true},
	{kind: "PersistentVolumeClaim", list: &corev1.PersistentVolumeClaimList{}, optional: true},
	{kind: "PodDisruptionBudget", list: &policyv1.PodDisruptionBudgetList{}, optional: true},
}

// inventory is what the API server has of the sources.
type inventory struct {
	objects []change.Object
	// listed holds the kinds of which objects has all. Of any other kind, an absence means nothing.
	listed map[string]bool
	// forbidden are the optional kinds that the user may not list.
	forbidden []string
}

// reader lists objects in some namespaces, or in all.
type reader struct {
	server     client.Reader
	namespaces []string
}

func (r reader) inventory(ctx context.Context) (*inventory, error) {
	found := &inventory{listed: map[string]bool{}}
	for _, source := range sources {
		switch err := r.each(ctx, source.list, metav1.ListOptions{LabelSelector: source.labels}, found.add); {
		case err == nil, meta.IsNoMatchError(err): // Older KubeRays lack some kinds.
			found.listed[source.kind] = true
		case source.optional && apierrors.IsForbidden(err):
			found.forbidden = append(found.forbidden, source.kind)
		default:
			return nil, err
		}
	}
	return found, nil
}

// add leaves out terminating pods, as the dry run has no kubelet to end them.
func (i *inventory) add(object change.Object) {
	if _, isPod := object.(*corev1.Pod); !isPod || object.GetDeletionTimestamp() == nil {
		_, _ = raypod.Strip(object) // It works in place, and never fails.
		i.objects = append(i.objects, object)
	}
}

func (r reader) each(
	ctx context.Context, blank client.ObjectList, selectors metav1.ListOptions, use func(change.Object),
) error {
	namespaces := r.namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		pages := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
			list, _ := blank.DeepCopyObject().(client.ObjectList)
			options := &client.ListOptions{Namespace: namespace, Limit: page.Limit, Continue: page.Continue, Raw: &page}
			return list, r.server.List(ctx, list, options)
		})
		err := pages.EachListItemWithAlloc(ctx, selectors, func(item runtime.Object) error {
			object, _ := item.(change.Object)
			use(object)
			return nil
		})
		if err != nil {
			return fmt.Errorf("read the cluster: %w", err)
		}
	}
	return nil
}
