package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

const annotationIngressClass = "kubernetes.io/ingress.class"

var toolDomains = []string{"kubectl.kubernetes.io", "meta.helm.sh", "argocd.argoproj.io", "remora.ray.io"}

// RouteKind is OpenShift's Route, which is built untyped to spare the dependency.
var RouteKind = schema.GroupVersionKind{Group: "route.openshift.io", Version: "v1", Kind: "Route"}

// Ingress returns the Ingress for a cluster's dashboard.
func Ingress(cluster *rayv1.RayCluster) *networkingv1.Ingress {
	options := deref(cluster.Spec.HeadGroupSpec.IngressOptions.DeepCopy())
	path := networkingv1.HTTPIngressPath{
		Path:     cmp.Or(deref(options.Path), "/"),
		PathType: cmp.Or(options.PathType, new(networkingv1.PathTypePrefix)),
		Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{
			Name: rayspec.HeadServiceName(cluster),
			Port: networkingv1.ServiceBackendPort{Number: rayspec.DashboardPort(&cluster.Spec)},
		}},
	}
	ingress := &networkingv1.Ingress{
		ObjectMeta: childOf(cluster, rayspec.IngressName(cluster), ingressLabels(cluster)),
		Spec: networkingv1.IngressSpec{TLS: options.TLS, Rules: []networkingv1.IngressRule{{
			Host: deref(options.Host),
			IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{
				Paths: []networkingv1.HTTPIngressPath{path},
			}},
		}}},
	}
	ingress.Annotations = ingressAnnotations(cluster)
	if class := ingress.Annotations[annotationIngressClass]; class != "" {
		ingress.Spec.IngressClassName = &class
	}
	delete(ingress.Annotations, annotationIngressClass)
	return ingress
}

// Route returns the Route for a cluster's dashboard.
func Route(cluster *rayv1.RayCluster) *unstructured.Unstructured {
	route := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{
		"to": map[string]any{
			"kind":   "Service",
			"name":   rayspec.HeadServiceName(cluster),
			"weight": int64(100),
		},
		"port":           map[string]any{"targetPort": int64(rayspec.DashboardPort(&cluster.Spec))},
		"wildcardPolicy": "None",
	}}}
	route.SetGroupVersionKind(RouteKind)
	route.SetNamespace(cluster.Namespace)
	route.SetName(rayspec.RouteName(cluster))
	route.SetLabels(ingressLabels(cluster))
	route.SetAnnotations(ingressAnnotations(cluster))
	route.SetOwnerReferences(ControlledBy(rayv1.KindRayCluster, cluster))
	return route
}

func ingressLabels(cluster *rayv1.RayCluster) map[string]string {
	return Overlay(standardLabels(cluster), map[string]string{rayv1.LabelIdentifier: cluster.Name + "-head"})
}

// ingressAnnotations passes on the cluster's annotations, which is how users configure their ingress
// controller, but not the bookkeeping of tools: kubectl's repeats the whole spec, passwords included.
func ingressAnnotations(cluster *rayv1.RayCluster) map[string]string {
	annotations := Overlay(cluster.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		domain, _, _ := strings.Cut(key, "/")
		return slices.Contains(toolDomains, domain)
	})
	return annotations
}
