package manifest

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// Ports that run no code, and that manifests seldom declare.
const (
	serveGRPCPort         = 9000
	autoscalerMetricsPort = 44217
	dashboardMetricsPort  = 44227
	istioMetricsPort      = 15020
)

// The ports from which Linux picks one at random.
const (
	firstRandomPort = 32768
	lastRandomPort  = 60999
)

// ControlPolicyName names the policy that stands in for a token on a Ray that has none.
func ControlPolicyName(cluster *rayv1.RayCluster) string { return cluster.Name + "-control-ports" }

// ReplicaPolicyName names the policy that covers what the token leaves open of Serve.
func ReplicaPolicyName(cluster *rayv1.RayCluster) string { return cluster.Name + "-replica-ports" }

// ControlPolicy keeps other namespaces from a cluster's control ports. Many of those are random, so it
// lists the ports that stay open. It is nil if other policies isolate all the pods.
func ControlPolicy(
	cluster *rayv1.RayCluster, others []*networkingv1.NetworkPolicy, options Options,
) *networkingv1.NetworkPolicy {
	policy := namespaceOnly(cluster, ControlPolicyName(cluster), others, options)
	if policy != nil {
		operator := options.rayCaller(options.OperatorNamespace, rayv1.LabelOperator)
		policy.Spec.Ingress = append(policy.Spec.Ingress,
			networkingv1.NetworkPolicyIngressRule{
				From:  []networkingv1.NetworkPolicyPeer{operator},
				Ports: tcpPorts(rayspec.DashboardPort(&cluster.Spec)),
			},
			networkingv1.NetworkPolicyIngressRule{Ports: tcpPorts(publicPorts(cluster, options)...)})
	}
	return policy
}

// ReplicaPolicy keeps other namespaces from the random ports alone. On one of those, each Serve replica
// unpickles what anyone sends, token or not. It is nil if other policies isolate all the pods.
func ReplicaPolicy(
	cluster *rayv1.RayCluster, others []*networkingv1.NetworkPolicy, options Options,
) *networkingv1.NetworkPolicy {
	policy := namespaceOnly(cluster, ReplicaPolicyName(cluster), others, options)
	if policy == nil {
		return nil
	}
	ports := tcpPorts(1, lastRandomPort+1)
	ports[0].EndPort, ports[1].EndPort = new(int32(firstRandomPort-1)), new(int32(math.MaxUint16))
	ports = append(ports, networkingv1.NetworkPolicyPort{Protocol: new(corev1.ProtocolUDP)})
	// Some network plugins ignore the end of a range.
	spec := &cluster.Spec
	known := append(publicPorts(cluster, options), rayspec.DashboardPort(spec), rayspec.ClientPort(spec), gcsPort(spec))
	ports = append(ports, tcpPorts(known...)...)
	policy.Spec.Ingress = append(policy.Spec.Ingress, networkingv1.NetworkPolicyIngressRule{Ports: ports})
	return policy
}

// namespaceOnly returns a policy that admits the cluster's own namespace, and the history server.
//
// Policies add up: for pods that another already isolates, this one could only let more in. So it leaves
// out their groups, and is nil if none remains.
func namespaceOnly(
	cluster *rayv1.RayCluster, name string, others []*networkingv1.NetworkPolicy, options Options,
) *networkingv1.NetworkPolicy {
	if own := cluster.Spec.NetworkPolicy; own != nil && deref(own.Mode) != rayv1.NetworkPolicyDenyAllEgress {
		return nil
	}
	groups := rayspec.Groups(&cluster.Spec)
	var isolated []string
	for _, group := range groups {
		pods := labels.Set(podLabels(cluster, group, options))
		if slices.ContainsFunc(others, func(other *networkingv1.NetworkPolicy) bool {
			return !IsDefaultPolicy(cluster, other.Name) && isolates(other, pods)
		}) {
			isolated = append(isolated, group.Name)
		}
	}
	if len(isolated) == len(groups) {
		return nil
	}
	selector := metav1.LabelSelector{MatchLabels: clusterLabel(cluster)}
	if len(isolated) > 0 {
		selector.MatchExpressions = []metav1.LabelSelectorRequirement{
			{Key: rayv1.LabelGroup, Operator: metav1.LabelSelectorOpNotIn, Values: isolated},
		}
	}
	ingress := []networkingv1.NetworkPolicyIngressRule{{From: podsLabelled(nil)}}
	return &networkingv1.NetworkPolicy{
		ObjectMeta: childOf(cluster, name, standardLabels(cluster)),
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: selector,
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
			Ingress:     append(ingress, options.historyIngress(cluster, groups...)...),
		},
	}
}

// IsDefaultPolicy reports whether a name is that of a policy that the cluster may get without asking.
func IsDefaultPolicy(cluster *rayv1.RayCluster, name string) bool {
	return name == ControlPolicyName(cluster) || name == ReplicaPolicyName(cluster)
}

func isolates(policy *networkingv1.NetworkPolicy, pod labels.Set) bool {
	selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
	return err == nil && selector.Matches(pod) &&
		slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeIngress)
}

// rayCaller is where the calls to Ray of one of our pods come from. The API server's come out of a tunnel
// in kube-system on most platforms that have one.
func (o Options) rayCaller(namespace, label string) networkingv1.NetworkPolicyPeer {
	if o.CallsThroughAPIServer {
		return networkingv1.NetworkPolicyPeer{NamespaceSelector: namespaceNamed(metav1.NamespaceSystem)}
	}
	return markedPods(namespace, label)
}

// markedPods selects the pods of a namespace on which a label is "true".
func markedPods(namespace, label string) networkingv1.NetworkPolicyPeer {
	return networkingv1.NetworkPolicyPeer{
		NamespaceSelector: namespaceNamed(namespace),
		PodSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{label: "true"}},
	}
}

func namespaceNamed(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: name}}
}

// publicPorts returns Serve's, the metrics', and whatever else the pods declare that is not Ray's own.
func publicPorts(cluster *rayv1.RayCluster, options Options) []int32 {
	public := sets.New[int32](
		rayspec.DefaultServePort, serveGRPCPort, autoscalerMetricsPort, dashboardMetricsPort, istioMetricsPort)
	control := sets.New(
		rayspec.DefaultGCSPort, rayspec.DefaultClientPort, rayspec.DefaultAgentPort,
		rayspec.DashboardPort(&cluster.Spec))
	for _, group := range rayspec.Groups(&cluster.Spec) {
		public.Insert(metricsPort(group).ContainerPort)
		for _, container := range slices.Concat(group.Template.Spec.Containers, options.sidecars(group)) {
			for _, port := range container.Ports {
				public.Insert(port.ContainerPort)
			}
		}
		control.Insert(group.DashboardPort())
		for _, name := range []string{"gcs", "gcs-server", "redis", "client"} {
			control.Insert(rayspec.NamedPort(group.Ray(), name, 0))
		}
		for param := range group.Params {
			if strings.HasSuffix(param, "port") && param != "metrics-export-port" {
				control.Insert(group.Port(param, 0))
			}
		}
	}
	return sets.List(public.Difference(control))
}

func tcpPorts(numbers ...int32) (ports []networkingv1.NetworkPolicyPort) {
	for _, number := range numbers {
		ports = append(ports, networkingv1.NetworkPolicyPort{
			Protocol: new(corev1.ProtocolTCP),
			Port:     new(intstr.FromInt32(number)),
		})
	}
	return ports
}
