package raywatch

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get

const dashboardPortName = "dashboard"

// Lookup answers a Watcher's questions about a cluster from Kubernetes.
type Lookup struct {
	// Cache holds head Services.
	Cache client.Reader
	// Pods returns the cached pods with a cluster's label.
	Pods func(namespace, cluster string) []*corev1.Pod
	// Live is for Secrets, as one that a user names is not in the cache.
	Live client.Reader
}

// Resolve gives the address that DNS would give for the head Service: its cluster IP, which a
// service mesh expects to see, or else the head's own IP. A terminating head has none, as its
// IP is about to be someone else's.
func (l Lookup) Resolve(ctx context.Context, cluster rayquery.Cluster) (string, error) {
	service, err := kube.Get[corev1.Service](ctx, l.Cache, cluster.Namespace, cluster.Service)
	if err != nil {
		return "", err
	}
	pods := l.Pods(cluster.Namespace, cluster.Name)
	head := raypod.Head(pods, cluster.UID)
	// A Service that publishes unready addresses also leads to a deleted head that a dead node still holds.
	ambiguous := service != nil && service.Spec.PublishNotReadyAddresses &&
		slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return raypod.IsHead(pod) && pod != head })
	port := servicePort(service)
	switch {
	// Without a selector it keeps the addresses that it last had, which may be another namespace's by now.
	case port != 0 && net.ParseIP(service.Spec.ClusterIP) != nil && len(service.Spec.Selector) > 0 && !ambiguous:
		return hostPort(service.Spec.ClusterIP, port), nil
	case head == nil || head.DeletionTimestamp != nil || head.Status.PodIP == "" || raypod.Finished(head):
		return "", fmt.Errorf("RayCluster %s has no running head pod", cluster.Name)
	case port == 0 || net.ParseIP(service.Spec.ClusterIP) != nil:
		port = podPort(head)
	}
	return hostPort(podIP(head, service), port), nil
}

// podIP returns the head's address in its Service's family, which need not be the pod's first.
func podIP(head *corev1.Pod, service *corev1.Service) string {
	if service == nil || len(service.Spec.IPFamilies) == 0 {
		return head.Status.PodIP
	}
	for _, address := range head.Status.PodIPs {
		if strings.Contains(address.IP, ":") == (service.Spec.IPFamilies[0] == corev1.IPv6Protocol) {
			return address.IP
		}
	}
	return head.Status.PodIP
}

// ReadToken reads a cluster's token from where its spec has it.
func (l Lookup) ReadToken(ctx context.Context, cluster rayquery.Cluster) (string, error) {
	return cluster.Token.Read(func(name string) (map[string][]byte, error) {
		return l.ReadSecret(ctx, cluster.Namespace, name)
	})
}

// ReadSecret returns a Secret's data.
func (l Lookup) ReadSecret(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	var secret corev1.Secret
	err := l.Live.Get(ctx, types.NamespacedName{Namespace: namespace, Name: name}, &secret)
	return secret.Data, err
}

// servicePort returns 0 if there is no Service, or it does not offer the dashboard.
func servicePort(service *corev1.Service) int32 {
	if service == nil {
		return 0
	}
	for _, port := range service.Spec.Ports {
		if port.Name == dashboardPortName {
			return port.Port
		}
	}
	return 0
}

func podPort(head *corev1.Pod) int32 {
	for _, port := range raypod.MainContainer(head).Ports {
		if port.Name == dashboardPortName {
			return port.ContainerPort
		}
	}
	return ray.DefaultDashboardPort
}

func hostPort(ip string, port int32) string { return net.JoinHostPort(ip, strconv.Itoa(int(port))) }
