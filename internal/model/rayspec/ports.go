package rayspec

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// Where Ray listens, unless told otherwise.
const (
	DefaultGCSPort     = 6379
	DefaultAgentPort   = 52365
	DefaultClientPort  = 10001
	DefaultMetricsPort = 8080
	DefaultServePort   = 8000
)

// DashboardPort returns the port of a cluster's dashboard.
func DashboardPort(spec *rayv1.RayClusterSpec) int32 {
	group := HeadGroup(spec)
	return NamedPort(group.Ray(), "dashboard", group.DashboardPort())
}

// DashboardPort is where the dashboard listens, whichever port the container declares.
func (g Group) DashboardPort() int32 { return g.Port("dashboard-port", ray.DefaultDashboardPort) }

// AgentPort is where the agent in each of the group's pods serves its health and its logs.
func (g Group) AgentPort() int32 { return g.Port("dashboard-agent-listen-port", DefaultAgentPort) }

// ClientPort returns the port of a cluster's Ray Client server.
func ClientPort(spec *rayv1.RayClusterSpec) int32 {
	return HeadGroup(spec).Port("ray-client-server-port", DefaultClientPort)
}

// ServePort returns the port of the Serve proxy in a Ray container.
func ServePort(container *corev1.Container) int32 {
	return NamedPort(container, "serve", DefaultServePort)
}

// NamedPort returns the port that a container declares under a name, or fallback.
func NamedPort(container *corev1.Container, name string, fallback int32) int32 {
	for _, port := range container.Ports {
		if port.Name == name {
			return port.ContainerPort
		}
	}
	return fallback
}

// GCSPort returns the port on which a head listens for workers. It is text, as it may be a variable for
// the pod's shell.
func GCSPort(cluster *rayv1.RayCluster) string {
	if port, ok := cluster.Spec.HeadGroupSpec.RayStartParams["port"]; ok {
		return port
	}
	return strconv.Itoa(DefaultGCSPort)
}
