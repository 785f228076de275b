package manifest

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// NetworkPolicies returns one policy for the head and one for each group, if the spec asks for them.
func NetworkPolicies(cluster *rayv1.RayCluster, options Options) []*networkingv1.NetworkPolicy {
	if cluster.Spec.NetworkPolicy == nil {
		return nil
	}
	var policies []*networkingv1.NetworkPolicy
	for _, group := range rayspec.Groups(&cluster.Spec) {
		policies = append(policies, networkPolicy(cluster, group, options))
	}
	return policies
}

func networkPolicy(cluster *rayv1.RayCluster, group rayspec.Group, options Options) *networkingv1.NetworkPolicy {
	name, selector := groupScope(cluster, group)
	policy := &networkingv1.NetworkPolicy{
		ObjectMeta: childOf(cluster, name, groupLabels(cluster, group)),
		Spec:       networkingv1.NetworkPolicySpec{PodSelector: metav1.LabelSelector{MatchLabels: selector}},
	}

	spec, config := &policy.Spec, cluster.Spec.NetworkPolicy
	rules := new(rayspec.NetworkRules(config, group)).DeepCopy()
	if deref(config.Mode) != rayv1.NetworkPolicyDenyAllEgress {
		spec.PolicyTypes = append(spec.PolicyTypes, networkingv1.PolicyTypeIngress)
		spec.Ingress = []networkingv1.NetworkPolicyIngressRule{{From: podsLabelled(clusterLabel(cluster))}}
		if group.IsHead {
			spec.Ingress = append(spec.Ingress, submitterIngress(cluster)...)
		}
		spec.Ingress = append(spec.Ingress, options.historyIngress(cluster, group)...)
		spec.Ingress = append(spec.Ingress, rules.IngressRules...)
	}
	if deref(config.Mode) != rayv1.NetworkPolicyDenyAllIngress {
		spec.PolicyTypes = append(spec.PolicyTypes, networkingv1.PolicyTypeEgress)
		spec.Egress = []networkingv1.NetworkPolicyEgressRule{{To: podsLabelled(clusterLabel(cluster))}}
		spec.Egress = append(spec.Egress, options.historyEgress(cluster)...)
		spec.Egress = append(spec.Egress, rules.EgressRules...)
	}
	for _, rule := range spec.Ingress {
		defaultProtocols(rule.Ports)
	}
	for _, rule := range spec.Egress {
		defaultProtocols(rule.Ports)
	}
	return policy
}

// submitterIngress lets the submitter of the RayJob that owns the cluster reach its dashboard.
func submitterIngress(cluster *rayv1.RayCluster) []networkingv1.NetworkPolicyIngressRule {
	owner := pool.Owner(cluster)
	if owner == nil || owner.Kind != rayv1.KindRayJob || !submitsBy(cluster, rayv1.K8sJobMode) {
		return nil
	}
	port := intstr.FromInt32(rayspec.HeadGroup(&cluster.Spec).DashboardPort())
	return []networkingv1.NetworkPolicyIngressRule{{
		From:  podsLabelled(originLabels(rayv1.KindRayJob, owner.Name)),
		Ports: []networkingv1.NetworkPolicyPort{{Port: &port}},
	}}
}

func podsLabelled(labels map[string]string) []networkingv1.NetworkPolicyPeer {
	return []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{MatchLabels: labels}}}
}

// defaultProtocols does as the API server will, so that a stored policy compares as equal.
func defaultProtocols(ports []networkingv1.NetworkPolicyPort) {
	for i := range ports {
		ports[i].Protocol = cmp.Or(ports[i].Protocol, new(corev1.ProtocolTCP))
	}
}
