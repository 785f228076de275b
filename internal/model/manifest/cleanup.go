package manifest

import (
	"cmp"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// cleanupScript reads everything from its environment. It passes a user name only if there is one,
// as older Ray takes none.
const cleanupScript = `exec python - <<'PYTHON'
import os, sys
from urllib.parse import urlparse
from ray._private.gcs_utils import cleanup_redis_storage

address = os.environ["RAY_REDIS_ADDRESS"].split(",")[0].strip()
url = urlparse(address if "://" in address else "redis://" + address)
user = {"username": os.environ["REDIS_USERNAME"]} if "REDIS_USERNAME" in os.environ else {}
cleared = cleanup_redis_storage(
    host=url.hostname, port=url.port or 6379, use_ssl=url.scheme == "rediss",
    password=os.environ.get("REDIS_PASSWORD", url.password or ""),
    storage_namespace=os.environ["RAY_external_storage_namespace"], **user)
sys.exit(0 if cleared else 1)
PYTHON`

// CleanupJob returns the Job that removes a deleted cluster's keys from Redis. Of the head it keeps
// only what reaching Redis may take, so that it waits for no GPU node, queue, volume or init container.
func CleanupJob(cluster *rayv1.RayCluster, options Options, timeoutSeconds int64) *batchv1.Job {
	group := rayspec.HeadGroup(&cluster.Spec)
	template, ray := group.Template.DeepCopy(), group.Ray().DeepCopy()
	resources := deref(cluster.Spec.GcsFaultToleranceOptions).CleanupResources.DeepCopy()
	container := corev1.Container{
		Name: ray.Name, Image: ray.Image, ImagePullPolicy: ray.ImagePullPolicy, SecurityContext: ray.SecurityContext,
		Command: options.shell(), Args: []string{cleanupScript},
		Env: ray.Env, EnvFrom: ray.EnvFrom,
		Resources: *cmp.Or(resources, new(fixedResources("200m", "256Mi"))),
	}
	addRedisEnv(&container, cluster)
	defaultEnv(&container, options.DefaultEnv...)
	setEnv(&container,
		envValue("RAY_redis_db_connect_retries", "120"),
		envValue("RAY_redis_db_connect_wait_milliseconds", "500"))

	pod := corev1.PodSpec{
		RestartPolicy:                corev1.RestartPolicyNever,
		ServiceAccountName:           template.Spec.ServiceAccountName,
		AutomountServiceAccountToken: template.Spec.AutomountServiceAccountToken,
		ImagePullSecrets:             template.Spec.ImagePullSecrets,
		SecurityContext:              template.Spec.SecurityContext,
		DNSPolicy:                    template.Spec.DNSPolicy,
		DNSConfig:                    template.Spec.DNSConfig,
		HostAliases:                  template.Spec.HostAliases,
		Tolerations:                  template.Spec.Tolerations,
		NodeSelector:                 template.Spec.NodeSelector,
	}
	maps.DeleteFunc(pod.NodeSelector, func(key, _ string) bool {
		return key != corev1.LabelArchStable && key != corev1.LabelOSStable
	})
	for _, mount := range ray.VolumeMounts {
		i := slices.IndexFunc(template.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		if i >= 0 && needsNoStorage(&template.Spec.Volumes[i]) {
			mountVolume(&pod, &container, mount, template.Spec.Volumes[i].VolumeSource)
		}
	}
	pod.Containers = []corev1.Container{container}
	if resources == nil {
		options.LimitRanges.Fit(&pod, container.Name)
	}

	labels := podLabels(cluster, group, options)
	labels[rayv1.LabelNodeType] = rayv1.NodeTypeRedisCleanup
	labels[rayv1.LabelCreatedBy] = rayv1.CreatedBy
	annotations := Overlay(options.DefaultAnnotations, template.Annotations, map[string]string{
		rayv1.AnnotationStorageNamespace: rayspec.StorageNamespace(cluster),
		rayv1.AnnotationMainContainer:    container.Name,
	})
	job := &batchv1.Job{
		ObjectMeta: childOf(cluster, rayspec.CleanupJobName(cluster), maps.Clone(labels)),
		Spec: batchv1.JobSpec{
			BackoffLimit: new(int32(0)), ActiveDeadlineSeconds: &timeoutSeconds,
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: annotations},
				Spec:       pod,
			},
		},
	}
	job.Annotations = maps.Clone(annotations)
	return job
}

func needsNoStorage(v *corev1.Volume) bool {
	return v.Secret != nil || v.ConfigMap != nil || v.Projected != nil ||
		v.DownwardAPI != nil || v.EmptyDir != nil || v.CSI != nil
}
