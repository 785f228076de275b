package manifest

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// podBuilder adds the operator's parts to a copy of a group's template.
type podBuilder struct {
	cluster *rayv1.RayCluster
	group   rayspec.Group
	options Options
	pod     *corev1.Pod
	// sized names the containers whose resources are the operator's choice.
	sized []string
}

// Pod builds a pod of a valid cluster. A worker still needs its replica labels.
func Pod(cluster *rayv1.RayCluster, group rayspec.Group, options Options) *corev1.Pod {
	template := group.Template.DeepCopy()
	b := &podBuilder{
		cluster: cluster,
		group:   group,
		options: options,
		pod:     &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec},
	}
	b.setMetadata()

	// The order of these steps is the order of containers, variables and mounts.
	b.selectAutoscalerVersion()
	b.addFaultTolerance()
	b.secure(b.ray())
	b.shareDefaultToken()
	b.addSharedMemory()
	b.addAutoscaler()
	b.addCollector()
	b.addConfiguredSidecars()
	b.addCertificateIssuer()
	b.addWaitForHead()

	start := startCommand(group.IsHead, b.startParams())
	b.setCommand(start)
	b.addRayEnv(start)
	b.addEventExport()
	b.addEventPush()
	b.addMetricsPort()
	b.addProbes()
	b.addDrain()
	for i := range b.pod.Spec.InitContainers {
		setEnv(&b.pod.Spec.InitContainers[i], b.headAddressEnv()...)
	}
	if group.IsHead && submitsBy(cluster, rayv1.SidecarMode) {
		b.sized = append(b.sized, SubmitterContainer)
	}
	options.LimitRanges.Fit(&b.pod.Spec, b.sized...)
	return b.pod
}

func (b *podBuilder) ray() *corev1.Container { return &b.pod.Spec.Containers[0] }

func (b *podBuilder) headHost() string {
	return b.options.serviceHost(b.cluster.Namespace, rayspec.HeadServiceName(b.cluster))
}

// secure gives a container what it needs to talk to Ray.
func (b *podBuilder) secure(container *corev1.Container) {
	addAuth(&b.pod.Spec, container, b.cluster)
	b.addTLS(container)
}

func (b *podBuilder) setMetadata() {
	pod, cluster := b.pod, b.cluster
	pod.Namespace = cluster.Namespace
	pod.OwnerReferences = ControlledBy(rayv1.KindRayCluster, cluster)
	pod.Labels = podLabels(cluster, b.group, b.options)
	pod.Annotations = Overlay(b.options.DefaultAnnotations, pod.Annotations)
	pod.Annotations[rayv1.AnnotationTemplateHash] = rayspec.TemplateHash(&cluster.Spec, b.group)
	pod.Annotations[rayv1.AnnotationMainContainer] = b.ray().Name
	if rayspec.IsTrue(cluster.Annotations[rayv1.AnnotationOverwriteCommand]) {
		pod.Annotations[rayv1.AnnotationOverwriteCommand] = "true"
	}
	if !b.group.IsHead {
		pod.Name, pod.GenerateName = "", rayspec.WorkerPodPrefix(cluster.Name, b.group.Name)
		return
	}

	pod.GenerateName = rayspec.HeadPodPrefix(cluster)
	if b.options.FixedHeadName {
		pod.Name, pod.GenerateName = strings.TrimSuffix(pod.GenerateName, "-"), ""
	}
	pod.Annotations[rayv1.AnnotationRecreateHash] = rayspec.RecreateHash(&cluster.Spec)
	pod.Annotations[rayv1.AnnotationKubeRayVersion] = rayv1.KubeRayVersion
	pod.Annotations[rayv1.AnnotationJoinSettings] = rayspec.JoinSettings(cluster)
}

func podLabels(cluster *rayv1.RayCluster, group rayspec.Group, options Options) map[string]string {
	defaults := map[string]string{
		rayv1.LabelIsRayNode:  "yes",
		rayv1.LabelIdentifier: cluster.Name + "-" + group.NodeType(),
	}
	labels := Overlay(
		options.DefaultLabels, standardLabels(cluster), defaults, group.Template.Labels, group.Labels)
	labels[rayv1.LabelCluster] = cluster.Name
	labels[rayv1.LabelNodeType] = group.NodeType()
	labels[rayv1.LabelGroup] = group.Name
	if group.IsHead {
		labels[rayv1.LabelClusterUID] = string(cluster.UID)
	}
	if rayspec.ServesRayService(cluster) {
		// A head takes traffic only once its proxy has answered; a worker's readiness decides.
		labels[rayv1.LabelServe] = strconv.FormatBool(!group.IsHead)
	}
	return labels
}

func (b *podBuilder) addConfiguredSidecars() {
	for _, sidecar := range b.options.sidecars(b.group) {
		b.pod.Spec.Containers = append(b.pod.Spec.Containers, *sidecar.DeepCopy())
	}
}

func (b *podBuilder) addSharedMemory() {
	if _, elsewhere := b.group.Params["plasma-directory"]; elsewhere {
		return
	}
	memory := &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}
	if size := limitOrRequest(b.ray(), corev1.ResourceMemory); !size.IsZero() {
		memory.SizeLimit = &size
	}
	mountVolume(&b.pod.Spec, b.ray(), corev1.VolumeMount{Name: "shared-mem", MountPath: "/dev/shm"},
		corev1.VolumeSource{EmptyDir: memory})
}

// shareLogs gives a sidecar the volume that holds Ray's logs, which may be the user's own.
func (b *podBuilder) shareLogs(sidecar *corev1.Container) {
	const logs = "/tmp/ray"
	scratch := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	mountVolume(&b.pod.Spec, b.ray(), corev1.VolumeMount{Name: "ray-logs", MountPath: logs}, scratch)
	mountVolume(&b.pod.Spec, sidecar, *rayspec.MountAt(b.ray().VolumeMounts, logs), scratch)
}
