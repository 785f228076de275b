package manifest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// DefaultGCSPort is where a head listens for workers, unless told otherwise.
const DefaultGCSPort = 6379

const (
	defaultAgentPort   = 52365
	defaultClientPort  = 10001
	defaultMetricsPort = 8080
	defaultServePort   = 8000
)

// DashboardPort returns the port of a cluster's dashboard.
func DashboardPort(spec *rayv1.RayClusterSpec) int32 {
	group := HeadGroup(spec)
	return namedPort(group.Ray(), "dashboard", group.dashboardPort())
}

// dashboardPort is where the dashboard listens, whichever port the container declares.
func (g Group) dashboardPort() int32 { return g.port("dashboard-port", ray.DefaultDashboardPort) }

// ClientPort returns the port of a cluster's Ray Client server.
func ClientPort(spec *rayv1.RayClusterSpec) int32 {
	return HeadGroup(spec).port("ray-client-server-port", defaultClientPort)
}

// ServePort returns the port of the Serve proxy in a Ray container.
func ServePort(container *corev1.Container) int32 {
	return namedPort(container, "serve", defaultServePort)
}

// ServePorts returns the head's ports that are named serve or serve-*.
func ServePorts(spec *rayv1.RayClusterSpec) []corev1.ServicePort {
	return slices.DeleteFunc(headPorts(spec), func(port corev1.ServicePort) bool {
		return port.Name != "serve" && !strings.HasPrefix(port.Name, "serve-")
	})
}

// headPorts returns the ports that the head offers, by name. Declaring any drops the defaults, which
// is how a manifest keeps the dashboard off a load balancer.
func headPorts(spec *rayv1.RayClusterSpec) []corev1.ServicePort {
	group := HeadGroup(spec)
	declared := group.Ray().Ports
	if len(declared) == 0 {
		declared = []corev1.ContainerPort{
			{Name: "client", ContainerPort: ClientPort(spec)},
			{Name: "dashboard", ContainerPort: DashboardPort(spec)},
			{Name: "gcs-server", ContainerPort: group.port("port", DefaultGCSPort)},
			{Name: "serve", ContainerPort: defaultServePort},
		}
	}
	var ports []corev1.ServicePort
	for _, port := range append(slices.Clone(declared), metricsPort(group)) {
		name := cmp.Or(port.Name, strconv.Itoa(int(port.ContainerPort))+"-port")
		ports = append(ports, corev1.ServicePort{Name: name, Port: port.ContainerPort})
	}
	ports = addPorts(nil, ports...)
	slices.SortFunc(ports, func(a, b corev1.ServicePort) int { return cmp.Compare(a.Name, b.Name) })
	return ports
}

// addPorts skips each TCP port whose name or number is taken, for which the Service would be refused.
func addPorts(ports []corev1.ServicePort, more ...corev1.ServicePort) []corev1.ServicePort {
	names, numbers := map[string]bool{}, map[int32]bool{}
	for _, port := range ports {
		names[port.Name] = true
		if cmp.Or(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
			numbers[port.Port] = true
		}
	}
	for _, port := range more {
		if !names[port.Name] && !numbers[port.Port] {
			ports, names[port.Name], numbers[port.Port] = append(ports, port), true, true
		}
	}
	return ports
}

func metricsPort(group Group) corev1.ContainerPort {
	return corev1.ContainerPort{Name: "metrics", ContainerPort: group.port("metrics-export-port", defaultMetricsPort)}
}

func (b *podBuilder) addMetricsPort() {
	if namedPort(b.ray(), "metrics", 0) == 0 {
		b.ray().Ports = append(b.ray().Ports, metricsPort(b.group))
	}
}

func namedPort(container *corev1.Container, name string, fallback int32) int32 {
	for _, port := range container.Ports {
		if port.Name == name {
			return port.ContainerPort
		}
	}
	return fallback
}
