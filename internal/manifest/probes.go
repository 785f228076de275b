package manifest

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/remora-ray/remora/internal/ray"
)

// addProbes uses HTTP probes alone, as they need nothing of the image and cost no process.
func (b *podBuilder) addProbes() {
	if b.options.NoProbes {
		return
	}
	path, timeout := "/api/local_raylet_healthz", int32(2)
	if RayAtLeast(&b.cluster.Spec, 2, 53) {
		path = "/api/healthz" // On a head, this one asks GCS too.
	}
	if b.group.IsHead {
		timeout = 5
	}
	agentPort := b.group.port("dashboard-agent-listen-port", defaultAgentPort)

	container := b.ray()
	alive := httpGet(path, agentPort)
	if b.group.IsHead && !RayAtLeast(&b.cluster.Spec, 2, 53) && b.dashboardListens() {
		// Only the dashboard can vouch for an older GCS. A lost raylet ends ray start by itself.
		alive = httpGet("/api/gcs_healthz", b.group.dashboardPort())
	}
	if container.LivenessProbe == nil {
		container.LivenessProbe = &corev1.Probe{
			ProbeHandler:        alive,
			InitialDelaySeconds: 30, TimeoutSeconds: timeout, PeriodSeconds: 5, SuccessThreshold: 1, FailureThreshold: 120,
		}
	}
	if container.ReadinessProbe != nil {
		return
	}
	// Readiness shows within a second, yet a busy node has 50 s before it counts as lost.
	container.ReadinessProbe = &corev1.Probe{
		ProbeHandler:   httpGet(path, agentPort),
		TimeoutSeconds: timeout, PeriodSeconds: 1, SuccessThreshold: 1, FailureThreshold: 50,
	}
	if !b.group.IsHead && ServesRayService(b.cluster) {
		// This decides whether the worker gets requests, so it must fail soon.
		container.ReadinessProbe.ProbeHandler = httpGet(ray.ProxyHealthPath, ServePort(container))
		container.ReadinessProbe.FailureThreshold = 2
	}
}

// dashboardListens reports whether the kubelet can be sure to reach the dashboard.
func (b *podBuilder) dashboardListens() bool {
	params := b.startParams()
	return !StartsRayItself(b.group, b.cluster.Annotations) && params["dashboard-host"] == b.options.anyAddress() &&
		isTrue(cmp.Or(params["include-dashboard"], "true"))
}

func httpGet(path string, port int32) corev1.ProbeHandler {
	return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(port)}}
}
