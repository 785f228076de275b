package manifest

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	envExportAddress = "RAY_DASHBOARD_AGGREGATOR_AGENT_EVENTS_EXPORT_ADDR"

	collectorPort  = "8084"
	exportedEvents = "TASK_DEFINITION_EVENT,TASK_LIFECYCLE_EVENT,ACTOR_TASK_DEFINITION_EVENT,TASK_PROFILE_EVENT," +
		"DRIVER_JOB_DEFINITION_EVENT,DRIVER_JOB_LIFECYCLE_EVENT,ACTOR_DEFINITION_EVENT,ACTOR_LIFECYCLE_EVENT," +
		"NODE_DEFINITION_EVENT,NODE_LIFECYCLE_EVENT"
)

func (b *podBuilder) addCollector() {
	options := deref(b.cluster.Spec.HistoryServerOptions).CollectorOptions.DeepCopy()
	if options == nil {
		return
	}
	role := "Worker"
	if b.group.IsHead {
		role = "Head"
	}
	collector := corev1.Container{
		Name:            rayspec.CollectorContainer,
		Image:           deref(options.Image),
		ImagePullPolicy: cmp.Or(deref(options.ImagePullPolicy), corev1.PullIfNotPresent),
		Resources:       collectorResources(options),
		SecurityContext: b.sidecarSecurity(deref(options.Image)),
		Env: []corev1.EnvVar{
			envField("POD_IP", "status.podIP"),
			envValue("RAY_CLUSTER_NAME", b.cluster.Name),
			envValue("RAY_CLUSTER_NAMESPACE", b.cluster.Namespace),
			envValue("RAY_ROLE", role),
			envValue("EVENTS_PORT", collectorPort),
			envValue("FQ_RAY_IP", b.headHost()),
		},
	}
	if options.Resources == nil {
		b.sized = append(b.sized, rayspec.CollectorContainer)
	}
	if kind := b.cluster.Labels[rayv1.LabelOriginatedKind]; kind != "" {
		setEnv(&collector, envValue("OWNER_KIND", kind))
	}
	if name := b.cluster.Labels[rayv1.LabelOriginatedName]; name != "" {
		setEnv(&collector, envValue("OWNER_NAME", name))
	}
	if b.group.IsHead && rayspec.FindEnv(options.Env, ray.EnvDashboardAddress) == nil {
		dashboard := fmt.Sprintf("http://localhost:%d", b.group.DashboardPort())
		setEnv(&collector, envValue(ray.EnvDashboardAddress, dashboard))
	}
	setEnv(&collector, options.Env...)
	addAuth(&b.pod.Spec, &collector, b.cluster)
	b.shareLogs(&collector)
	b.pod.Spec.Containers = append(b.pod.Spec.Containers, collector)
}

// addEventExport points Ray's events at the collector, also at one that the user wrote by hand.
func (b *podBuilder) addEventExport() {
	if containerNamed(b.pod.Spec.Containers, rayspec.CollectorContainer) == nil {
		return
	}
	b.exportEventsTo("http://localhost:" + collectorPort + "/v1/events")
	defaultEnv(b.ray(),
		envValue("RAY_DASHBOARD_AGGREGATOR_AGENT_EXPOSABLE_EVENT_TYPES", exportedEvents),
		envValue("RAY_DASHBOARD_AGGREGATOR_AGENT_PUBLISHER_HTTP_ENDPOINT_EXPOSABLE_EVENT_TYPES", exportedEvents))
}

func (b *podBuilder) exportEventsTo(address string) {
	defaultEnv(b.ray(),
		envValue("RAY_enable_ray_event", "true"),
		envValue("RAY_enable_core_worker_ray_event_to_aggregator", "true"),
		envValue(envExportAddress, address))
}

func collectorResources(options *rayv1.CollectorOptions) corev1.ResourceRequirements {
	return *cmp.Or(options.Resources, &corev1.ResourceRequirements{
		Requests: cpuAndMemory("50m", "64Mi"),
		Limits:   cpuAndMemory("200m", "256Mi"),
	})
}
