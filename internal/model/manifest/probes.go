package manifest

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// loopbackProbe asks for a path on a port of 127.0.0.1 with bash alone, which the pod's command needs anyway.
const loopbackProbe = `exec 3<>/dev/tcp/127.0.0.1/%d && printf 'GET %s HTTP/1.0\r\n\r\n' >&3 &&
read -r _ code _ <&3 && [[ $code == 200 ]]`

// annotationNetworks asks Multus for more interfaces, one of which may take the default route.
const annotationNetworks = "k8s.v1.cni.cncf.io/networks"

// addProbes prefers HTTP probes, as they need nothing of the image and cost no process.
func (b *podBuilder) addProbes() {
	if b.options.NoProbes {
		return
	}
	path, timeout := "/api/local_raylet_healthz", int32(2)
	if rayspec.RayAtLeast(&b.cluster.Spec, 2, 53) {
		path = "/api/healthz" // On a head, this one asks GCS too.
	}
	if b.group.IsHead {
		timeout = 5
	}
	agentPort := b.group.AgentPort()

	container := b.ray()
	agent, period := httpGet(path, agentPort), int32(1)
	if b.mayTakeAnotherAddress() {
		command := []string{"/bin/bash", "-c", fmt.Sprintf(loopbackProbe, agentPort, path)}
		agent, period = corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: command}}, 2
	}
	alive := *agent.DeepCopy()
	if b.group.IsHead && !rayspec.RayAtLeast(&b.cluster.Spec, 2, 53) && b.dashboardListens() {
		// Only the dashboard reports an older GCS's health. A lost raylet ends ray start by itself.
		alive = httpGet("/api/gcs_healthz", b.group.DashboardPort())
	}
	if container.LivenessProbe == nil {
		container.LivenessProbe = &corev1.Probe{
			ProbeHandler:        alive,
			InitialDelaySeconds: 30,
			TimeoutSeconds:      timeout,
			PeriodSeconds:       5,
			SuccessThreshold:    1,
			FailureThreshold:    120,
		}
	}
	if container.ReadinessProbe != nil {
		return
	}
	// Readiness shows at once, yet a busy node has 50 s before it counts as lost.
	container.ReadinessProbe = &corev1.Probe{
		ProbeHandler:     agent,
		TimeoutSeconds:   timeout,
		PeriodSeconds:    period,
		SuccessThreshold: 1,
		FailureThreshold: 50 / period,
	}
	if !b.group.IsHead && rayspec.ServesRayService(b.cluster) {
		// This decides whether the worker gets requests, so it must fail soon.
		port := rayspec.NamedPort(container, "serve", rayspec.ServePort(rayspec.HeadGroup(&b.cluster.Spec).Ray()))
		container.ReadinessProbe.ProbeHandler = httpGet(ray.ProxyHealthPath, port)
		container.ReadinessProbe.PeriodSeconds, container.ReadinessProbe.FailureThreshold = 1, 2
	}
}

// mayTakeAnotherAddress reports whether Ray's address for its node may not be the pod's first, which
// is the one that the kubelet probes. Ray's agent listens only on its node's address and on 127.0.0.1.
// Left to itself, Ray takes the address of a route, and prefers IPv4.
func (b *podBuilder) mayTakeAnotherAddress() bool {
	given, isGiven := b.group.Params["node-ip-address"]
	variable := deref(rayspec.FindEnv(b.group.Ray().Env, strings.Trim(given, `$(){}"`)))
	switch {
	case b.options.IPv6, strings.Contains(rayspec.UserCommand(b.group.Ray()), "node-ip-address"):
		return true
	case isGiven:
		return deref(deref(variable.ValueFrom).FieldRef).FieldPath != "status.podIP"
	}
	return b.pod.Spec.HostNetwork || b.pod.Annotations[annotationNetworks] != ""
}

// dashboardListens reports whether the kubelet can be sure to reach the dashboard.
func (b *podBuilder) dashboardListens() bool {
	params := b.startParams()
	return !rayspec.StartsRayItself(b.group, b.cluster.Annotations) &&
		params["dashboard-host"] == b.options.anyAddress() &&
		rayspec.IsTrue(cmp.Or(params["include-dashboard"], "true"))
}

func httpGet(path string, port int32) corev1.ProbeHandler {
	return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(port)}}
}
