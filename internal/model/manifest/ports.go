package manifest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// ServePorts returns the head's ports that are named serve or serve-*.
func ServePorts(spec *rayv1.RayClusterSpec) []corev1.ServicePort {
	return slices.DeleteFunc(headPorts(spec), func(port corev1.ServicePort) bool {
		return port.Name != "serve" && !strings.HasPrefix(port.Name, "serve-")
	})
}

// headPorts returns the ports that the head offers, by name. Declaring any drops the defaults, which
// is how a manifest keeps the dashboard off a load balancer.
func headPorts(spec *rayv1.RayClusterSpec) []corev1.ServicePort {
	group := rayspec.HeadGroup(spec)
	declared := group.Ray().Ports
	if len(declared) == 0 {
		declared = []corev1.ContainerPort{
			{Name: "client", ContainerPort: rayspec.ClientPort(spec)},
			{Name: "dashboard", ContainerPort: rayspec.DashboardPort(spec)},
			{Name: "gcs-server", ContainerPort: gcsPort(spec)},
			{Name: "serve", ContainerPort: rayspec.DefaultServePort},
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

// gcsPort is the default if the spec gives a variable.
func gcsPort(spec *rayv1.RayClusterSpec) int32 {
	return rayspec.HeadGroup(spec).Port("port", rayspec.DefaultGCSPort)
}

func metricsPort(group rayspec.Group) corev1.ContainerPort {
	return corev1.ContainerPort{
		Name:          "metrics",
		ContainerPort: group.Port("metrics-export-port", rayspec.DefaultMetricsPort),
	}
}

func (b *podBuilder) addMetricsPort() {
	if rayspec.NamedPort(b.ray(), "metrics", 0) == 0 {
		b.ray().Ports = append(b.ray().Ports, metricsPort(b.group))
	}
}
