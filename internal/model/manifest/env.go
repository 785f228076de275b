package manifest

import (
	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

func (b *podBuilder) headAddressEnv() []corev1.EnvVar {
	return []corev1.EnvVar{envValue("FQ_RAY_IP", b.headHost()), envValue("RAY_IP", rayspec.HeadServiceName(b.cluster))}
}

func clusterIdentityEnv() []corev1.EnvVar {
	return []corev1.EnvVar{
		envLabel("RAY_CLUSTER_NAME", rayv1.LabelCluster),
		envField("RAY_CLUSTER_NAMESPACE", "metadata.namespace"),
	}
}

func (b *podBuilder) addRayEnv(start string) {
	ray, gcsHost := b.ray(), "127.0.0.1"
	defaultEnv(ray, b.options.DefaultEnv...)
	if !b.group.IsHead {
		gcsHost = b.headHost()
		setEnv(ray, b.headAddressEnv()...)
	}
	setEnv(ray, clusterIdentityEnv()...)
	setEnv(ray,
		envField(rayspec.EnvInstanceID, "metadata.name"),
		envLabel("RAY_NODE_TYPE_NAME", rayv1.LabelGroup),
		envValue("KUBERAY_GEN_RAY_START_CMD", start))
	defaultEnv(ray, envValue("RAY_PORT", rayspec.GCSPort(b.cluster)))
	if rayspec.ServesRayService(b.cluster) {
		// Serve keeps answering while the head is away only if its calls to the head give up soon.
		defaultEnv(ray,
			envValue("RAY_timeout_ms_task_wait_for_death_info", "0"),
			envValue("RAY_gcs_server_request_timeout_seconds", "5"),
			envValue("RAY_SERVE_KV_TIMEOUT_S", "5"))
	}
	defaultEnv(ray,
		envValue("RAY_ADDRESS", gcsHost+":"+rayspec.GCSPort(b.cluster)),
		envValue("RAY_USAGE_STATS_KUBERAY_IN_USE", "1"))
	if b.group.IsHead {
		tags := "kuberay_version=" + rayv1.KubeRayVersion + ";kuberay_crd=" + rayspec.OriginKind(b.cluster)
		setEnv(ray, envValue("RAY_USAGE_STATS_EXTRA_TAGS", tags))
	}
	defaultEnv(ray, envValue("RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE", "1"))
}
