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
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/model/change"
)

// LeaseName is the Lease for which KubeRay and Remora both compete.
const LeaseName = "ray-operator-leader"

// survey holds the signs of other operators.
type survey struct {
	deployments []*appsv1.Deployment
	leases      []*coordinationv1.Lease
	// webhooks are the configurations that hold KubeRay's.
	webhooks []string
}

// rivals looks in every namespace if it may, as an operator need not run where its objects are.
func (r reader) rivals(ctx context.Context, leaseNamespace string, now time.Time) (obstacles, notes []string, err error) {
	everywhere := reader{server: r.server}
	found, err := everywhere.survey(ctx)
	if apierrors.IsForbidden(err) && len(r.namespaces) > 0 {
		notes = append(notes, "For lack of rights, KubeRay was looked for only in "+strings.Join(r.namespaces, ", ")+".")
		found, err = r.survey(ctx)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("look for KubeRay: %w", err)
	}
	configurations := &unstructured.UnstructuredList{}
	configurations.SetAPIVersion("admissionregistration.k8s.io/v1")
	configurations.SetKind("ValidatingWebhookConfigurationList")
	if err := everywhere.each(ctx, configurations, found.add); apierrors.IsForbidden(err) {
		notes = append(notes, "For lack of rights, KubeRay's webhooks were not looked for.")
	} else if err != nil {
		return nil, nil, err
	}
	obstacles, harmless := found.judge(leaseNamespace, now)
	return obstacles, append(notes, harmless...), nil
}

func (r reader) survey(ctx context.Context) (*survey, error) {
	found := &survey{}
	if err := r.each(ctx, &appsv1.DeploymentList{}, found.add); err != nil {
		return nil, err
	}
	return found, r.each(ctx, &coordinationv1.LeaseList{}, found.add, client.MatchingFields{"metadata.name": LeaseName})
}

func (s *survey) add(object change.Object) {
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

func (s *survey) judge(leaseNamespace string, now time.Time) (obstacles, notes []string) {
	held := slices.DeleteFunc(slices.Clone(s.leases), func(lease *coordinationv1.Lease) bool {
		term := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
		return ptr.Deref(lease.Spec.HolderIdentity, "") == "" || lease.Spec.RenewTime == nil || lease.Spec.RenewTime.Add(term).Before(now)
	})
	report := func(waitedFor bool, text string) {
		if waitedFor {
			notes = append(notes, text+" Remora will wait for its Lease.")
		} else {
			obstacles = append(obstacles, text)
		}
	}
	for _, deployment := range s.deployments {
		// A holder's identity starts with its pod's name, and that with its Deployment's.
		holds := func(lease *coordinationv1.Lease) bool {
			return lease.Namespace == deployment.Namespace && strings.HasPrefix(*lease.Spec.HolderIdentity, deployment.Name+"-")
		}
		switch containers := deployment.Spec.Template.Spec.Containers; {
		case deployment.Spec.Template.Labels[labelRemora] != "" || slices.ContainsFunc(containers, isRemora):
			notes = append(notes, fmt.Sprintf("Remora runs already, as Deployment %s/%s.", deployment.Namespace, deployment.Name))
		case slices.ContainsFunc(containers, isKubeRay):
			report(deployment.Namespace == leaseNamespace && slices.ContainsFunc(held, holds),
				fmt.Sprintf("KubeRay still runs, as Deployment %s/%s.", deployment.Namespace, deployment.Name))
		default:
			continue
		}
		held = slices.DeleteFunc(held, holds)
	}
	for _, lease := range held {
		report(lease.Namespace == leaseNamespace, fmt.Sprintf("An operator still runs, or ran a moment ago: %q holds the Lease %s/%s.",
			*lease.Spec.HolderIdentity, lease.Namespace, lease.Name))
	}
	for _, name := range s.webhooks {
		obstacles = append(obstacles, "ValidatingWebhookConfiguration "+name+" is KubeRay's, and blocks every write to a Ray object once KubeRay is gone.")
	}
	return obstacles, notes
}

// labelRemora is on the chart's pods, whose other labels and image name may be overridden.
const labelRemora = "remora.ray.io/operator"

func isRemora(container corev1.Container) bool { return strings.Contains(container.Image, "remora") }

func isKubeRay(container corev1.Container) bool {
	return container.Name == "kuberay-operator" || strings.Contains(container.Image, "kuberay/operator") || strings.Contains(container.Image, "kuberay-operator")
}
