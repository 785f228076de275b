package manifest

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

var headSelectorKeys = []string{
	rayv1.LabelCluster, rayv1.LabelNodeType, rayv1.LabelIdentifier, rayv1.LabelApplicationName, rayv1.LabelCreatedBy,
}

// HeadService returns the Service in front of a cluster's head. Its selector follows the labels of
// the running head, which may predate the template; headPod is nil if there is none.
func HeadService(cluster *rayv1.RayCluster, headPod *corev1.Pod, options Options) *corev1.Service {
	group := &cluster.Spec.HeadGroupSpec
	custom := deref(group.HeadService.DeepCopy())

	labels := Overlay(custom.Labels, standardLabels(cluster), headServiceLabels(cluster.Name))
	labels[rayv1.LabelApplicationName] =
		cmp.Or(group.Template.Labels[rayv1.LabelApplicationName], rayv1.ApplicationName)
	service := &corev1.Service{
		ObjectMeta: childOf(cluster, rayspec.HeadServiceName(cluster), labels),
		Spec:       custom.Spec,
	}
	service.Annotations = Overlay(custom.Annotations, cluster.Spec.HeadServiceAnnotations)

	spec := &service.Spec
	spec.Selector = headSelector(cluster, headPod, options)
	spec.Type = cmp.Or(spec.Type, group.ServiceType)
	ports := headPorts(&cluster.Spec)
	for i := range ports {
		ports[i].AppProtocol = new("tcp")
	}
	spec.Ports = addPorts(spec.Ports, ports...)
	internal := spec.Type == "" || spec.Type == corev1.ServiceTypeClusterIP
	if group.HeadService == nil && !options.HeadClusterIP && internal {
		spec.ClusterIP, spec.PublishNotReadyAddresses = corev1.ClusterIPNone, true
	}
	return service
}

// SelectsOtherPods reports whether a Service that has the name of one of the cluster's selects other
// pods than that one would. headPod is nil if there is none.
func SelectsOtherPods(service *corev1.Service, cluster *rayv1.RayCluster, headPod *corev1.Pod, options Options) bool {
	selector := service.Spec.Selector
	if service.Name != rayspec.HeadServiceName(cluster) {
		return cmp.Or(selector[rayv1.LabelCluster], cluster.Name) != cluster.Name
	}
	return !labels.SelectorFromSet(selector).Matches(labels.Set(headLabels(cluster, headPod, options)))
}

// StableHeadService returns <owner>-head-svc, by which the current head of a RayJob or RayService
// is reached whatever its cluster is called.
func StableHeadService(
	kind string, owner metav1.Object, cluster *rayv1.RayCluster, headPod *corev1.Pod, options Options,
) *corev1.Service {
	service := HeadService(cluster, headPod, options)
	service.Name = rayspec.StableHeadServiceName(owner.GetName())
	service.Labels = Overlay(originLabels(kind, owner.GetName()), headServiceLabels(owner.GetName()))
	service.OwnerReferences = ControlledBy(kind, owner)
	return service
}

func headServiceLabels(name string) map[string]string {
	return map[string]string{
		rayv1.LabelNodeType:   rayv1.NodeTypeHead,
		rayv1.LabelIdentifier: name + "-head",
		rayv1.LabelManaged:    "true",
	}
}

func headLabels(cluster *rayv1.RayCluster, headPod *corev1.Pod, options Options) map[string]string {
	if headPod != nil {
		return headPod.Labels
	}
	return podLabels(cluster, rayspec.HeadGroup(&cluster.Spec), options)
}

func headSelector(cluster *rayv1.RayCluster, headPod *corev1.Pod, options Options) map[string]string {
	labels, selector := headLabels(cluster, headPod, options), map[string]string{}
	for _, key := range headSelectorKeys {
		if value, ok := labels[key]; ok {
			selector[key] = value
		}
	}
	return selector
}

// ClusterServeService returns the Service for a plain cluster's Serve ports, or nil unless its
// annotation asks for one.
func ClusterServeService(cluster *rayv1.RayCluster) *corev1.Service {
	ports := ServePorts(&cluster.Spec)
	if cluster.Annotations[rayv1.AnnotationServeService] != "true" || len(ports) == 0 {
		return nil
	}
	return &corev1.Service{
		ObjectMeta: childOf(cluster, cluster.Name+serveSuffix, serveLabels(rayv1.KindRayCluster, cluster.Name)),
		Spec: corev1.ServiceSpec{
			Selector: clusterLabel(cluster),
			Type:     cluster.Spec.HeadGroupSpec.ServiceType,
			Ports:    ports,
		},
	}
}

// HeadlessService returns the Service by which the hosts of a replica find each other, or nil if
// no group has more than one host.
func HeadlessService(cluster *rayv1.RayCluster) *corev1.Service {
	isMultiHost := func(group rayv1.WorkerGroupSpec) bool { return group.NumOfHosts > 1 }
	if !slices.ContainsFunc(cluster.Spec.WorkerGroupSpecs, isMultiHost) {
		return nil
	}
	return &corev1.Service{
		ObjectMeta: childOf(cluster, cluster.Name+"-headless", map[string]string{
			rayv1.LabelHeadlessService: cluster.Name,
			rayv1.LabelManaged:         "true",
		}),
		Spec: corev1.ServiceSpec{
			ClusterIP: corev1.ClusterIPNone, PublishNotReadyAddresses: true,
			Selector: map[string]string{rayv1.LabelCluster: cluster.Name, rayv1.LabelNodeType: rayv1.NodeTypeWorker},
		},
	}
}
