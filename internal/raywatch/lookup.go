package raywatch

import (
	"context"
	"fmt"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/diagnose"
	"github.com/remora-ray/remora/internal/kube"
	"github.com/remora-ray/remora/internal/ray"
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
// service mesh expects to see, or else the head's own IP. A head that is ending has none, as its
// IP is about to be someone else's.
func (l Lookup) Resolve(ctx context.Context, cluster Cluster) (string, error) {
	service, err := kube.Get[corev1.Service](ctx, l.Cache, cluster.Namespace, cluster.Service)
	if err != nil {
		return "", err
	}
	port := servicePort(service)
	if port != 0 && net.ParseIP(service.Spec.ClusterIP) != nil {
		return hostPort(service.Spec.ClusterIP, port), nil
	}
	for _, pod := range l.Pods(cluster.Namespace, cluster.Name) {
		if isLiveHead(pod, cluster) {
			if port == 0 {
				port = podPort(pod)
			}
			return hostPort(pod.Status.PodIP, port), nil
		}
	}
	return "", fmt.Errorf("RayCluster %s has no running head pod", cluster.Name)
}

// ReadToken reads a cluster's token from its Secret.
func (l Lookup) ReadToken(ctx context.Context, name types.NamespacedName) (string, error) {
	var secret corev1.Secret
	if err := l.Live.Get(ctx, name, &secret); err != nil {
		return "", err
	}
	if len(secret.Data[rayv1.AuthTokenKey]) == 0 {
		return "", fmt.Errorf("the Secret %s has no %s", name.Name, rayv1.AuthTokenKey)
	}
	return string(secret.Data[rayv1.AuthTokenKey]), nil
}

func isLiveHead(pod *corev1.Pod, cluster Cluster) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return diagnose.IsHead(pod) && owner != nil && owner.UID == cluster.UID &&
		pod.DeletionTimestamp == nil && pod.Status.PodIP != "" && !diagnose.Finished(pod)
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
	for _, port := range head.Spec.Containers[0].Ports {
		if port.Name == dashboardPortName {
			return port.ContainerPort
		}
	}
	return ray.DefaultDashboardPort
}

func hostPort(ip string, port int32) string { return net.JoinHostPort(ip, strconv.Itoa(int(port))) }
