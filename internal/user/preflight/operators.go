package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/remora-ray/remora/internal/model/change"
)

// LeaseName is the Lease for which KubeRay and Remora both compete.
const LeaseName = "ray-operator-leader"

// operatorSigns are the objects that show other operators.
type operatorSigns struct {
	deployments []*appsv1.Deployment
	leases      []*coordinationv1.Lease
	// webhooks are the configurations that hold KubeRay's.
	webhooks []string
}

// otherOperators looks in every namespace if it may, as an operator need not run where its objects are.
func (r reader) otherOperators(
	ctx context.Context, leaseNamespace string, now time.Time,
) (obstacles, notes []string, err error) {
	everywhere := reader{server: r.server}
	found, err := everywhere.operatorSigns(ctx)
	if apierrors.IsForbidden(err) && len(r.namespaces) > 0 {
		where := strings.Join(r.namespaces, ", ")
		notes = append(notes, "For lack of rights, KubeRay was looked for only in "+where+".")
		found, err = r.operatorSigns(ctx)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("look for KubeRay: %w", err)
	}
	configurations := &unstructured.UnstructuredList{}
	configurations.SetAPIVersion("admissionregistration.k8s.io/v1")
	configurations.SetKind("ValidatingWebhookConfigurationList")
	if err := everywhere.each(ctx, configurations, metav1.ListOptions{}, found.add); apierrors.IsForbidden(err) {
		notes = append(notes, "For lack of rights, KubeRay's webhooks were not looked for.")
	} else if err != nil {
		return nil, nil, err
	}
	obstacles, harmless := found.describe(leaseNamespace, now)
	return obstacles, append(notes, harmless...), nil
}

func (r reader) operatorSigns(ctx context.Context) (*operatorSigns, error) {
	found := &operatorSigns{}
	if err := r.each(ctx, &appsv1.DeploymentList{}, metav1.ListOptions{}, found.add); err != nil {
		return nil, err
	}
	named := metav1.ListOptions{FieldSelector: "metadata.name=" + LeaseName}
	return found, r.each(ctx, &coordinationv1.LeaseList{}, named, found.add)
}

func (s *operatorSigns) add(object change.Object) {
	switch object := object.(type) {
	case *appsv1.Deployment:
		if ptr.Deref(object.Spec.Replicas, 1) > 0 || object.Status.Replicas > 0 {
			s.deployments = append(s.deployments, object)
		}
	case *coordinationv1.Lease:
		s.leases = append(s.leases, object)
	case *unstructured.Unstructured:
		webhooks, _, _ := unstructured.NestedSlice(object.Object, "webhooks")
		if slices.ContainsFunc(webhooks, func(webhook any) bool {
			fields, _ := webhook.(map[string]any)
			return slices.Contains([]any{"vraycluster.kb.io", "vrayjob.kb.io", "vrayservice.kb.io"}, fields["name"])
		}) {
			s.webhooks = append(s.webhooks, object.GetName())
		}
	}
}

func (s *operatorSigns) describe(leaseNamespace string, now time.Time) (obstacles, notes []string) {
	held := slices.DeleteFunc(slices.Clone(s.leases), func(lease *coordinationv1.Lease) bool {
		term, renewed := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second, lease.Spec.RenewTime
		return ptr.Deref(lease.Spec.HolderIdentity, "") == "" || renewed == nil || renewed.Add(term).Before(now)
	})
	report := func(waitedFor bool, text string) {
		if waitedFor {
			notes = append(notes, text+" Remora will wait for its Lease.")
		} else {
			obstacles = append(obstacles, text)
		}
	}
	for _, deployment := range s.deployments {
		name := deployment.Namespace + "/" + deployment.Name
		// A holder's identity starts with its pod's name, and that with its Deployment's.
		holds := func(lease *coordinationv1.Lease) bool {
			return lease.Namespace == deployment.Namespace &&
				strings.HasPrefix(*lease.Spec.HolderIdentity, deployment.Name+"-")
		}
		switch containers := deployment.Spec.Template.Spec.Containers; {
		case deployment.Spec.Template.Labels[labelRemora] != "" || slices.ContainsFunc(containers, isRemora):
			notes = append(notes, "Remora runs already, as Deployment "+name+".")
		case slices.ContainsFunc(containers, isKubeRay):
			report(deployment.Namespace == leaseNamespace && slices.ContainsFunc(held, holds),
				"KubeRay still runs, as Deployment "+name+".")
		default:
			continue
		}
		held = slices.DeleteFunc(held, holds)
	}
	for _, lease := range held {
		const format = "An operator still runs, or ran a moment ago: %q holds the Lease %s/%s."
		report(lease.Namespace == leaseNamespace,
			fmt.Sprintf(format, *lease.Spec.HolderIdentity, lease.Namespace, lease.Name))
	}
	for _, name := range s.webhooks {
		obstacles = append(obstacles, "ValidatingWebhookConfiguration "+name+
			" is KubeRay's, and blocks every write to a Ray object once KubeRay is gone.")
	}
	return obstacles, notes
}

// labelRemora is on the chart's pods, whose other labels and image name may be overridden.
const labelRemora = "remora.ray.io/operator"

func isRemora(container corev1.Container) bool { return strings.Contains(container.Image, "remora") }

func isKubeRay(container corev1.Container) bool {
	return container.Name == "kuberay-operator" ||
		strings.Contains(container.Image, "kuberay/operator") || strings.Contains(container.Image, "kuberay-operator")
}
