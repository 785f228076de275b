package manifest

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

const serveSuffix = "-serve-svc"

// clusterEnd is what follows a RayService's name in that of its cluster. Early releases of KubeRay
// put a word before the random letters.
var clusterEnd = regexp.MustCompile(`^-(raycluster-)?[a-z0-9]{5}$`)

// ServiceCluster returns a cluster for a RayService. With fromZero it starts with no more workers
// than its groups' minimums, and grows as an incremental upgrade gives it capacity.
func ServiceCluster(service *rayv1.RayService, name string, fromZero bool) *rayv1.RayCluster {
	spec := &service.Spec.RayClusterSpec
	labels := Overlay(service.Labels, originLabels(rayv1.KindRayService, service.Name))
	cluster := &rayv1.RayCluster{ObjectMeta: childOfService(service, name, labels), Spec: *spec.DeepCopy()}
	cluster.Annotations = Overlay(service.Annotations, ServiceClusterAnnotations(spec))
	delete(cluster.Annotations, corev1.LastAppliedConfigAnnotation) // It repeats the Serve config.
	if fromZero {
		for i := range cluster.Spec.WorkerGroupSpecs {
			// Gang schedulers refuse a group whose replicas are below its minimum.
			group := &cluster.Spec.WorkerGroupSpecs[i]
			group.Replicas = new(deref(group.MinReplicas))
		}
	}
	return cluster
}

// ServiceClusterHash is rayspec.KubeRayHash as KubeRay puts it on a RayService's cluster.
func ServiceClusterHash(spec *rayv1.RayClusterSpec) string {
	running := *spec
	running.Suspend = nil
	return rayspec.KubeRayHash(&running)
}

// ServiceClusterAnnotations returns the annotations that say which spec a cluster was made from.
func ServiceClusterAnnotations(spec *rayv1.RayClusterSpec) map[string]string {
	return map[string]string{
		rayv1.AnnotationClusterHash:    ServiceClusterHash(spec),
		rayv1.AnnotationWorkerGroups:   strconv.Itoa(len(spec.WorkerGroupSpecs)),
		rayv1.AnnotationKubeRayVersion: rayv1.KubeRayVersion,
	}
}

// StableServeServiceName names the Service that a RayService's clients call.
func StableServeServiceName(service *rayv1.RayService) string {
	return cmp.Or(deref(service.Spec.ServeService).Name, service.Name+serveSuffix)
}

// StableServeService returns that Service, pointing at one cluster.
func StableServeService(service *rayv1.RayService, cluster *rayv1.RayCluster) *corev1.Service {
	custom := deref(service.Spec.ServeService.DeepCopy())
	labels := Overlay(custom.Labels, serveLabels(rayv1.KindRayService, service.Name))
	meta := childOfService(service, StableServeServiceName(service), labels)
	meta.Annotations = custom.Annotations

	spec := custom.Spec
	spec.Selector = ServeSelector(cluster)
	spec.Type = cmp.Or(spec.Type, cluster.Spec.HeadGroupSpec.ServiceType)
	if ports := ServePorts(&cluster.Spec); len(ports) > 0 {
		given := map[string]corev1.ServicePort{}
		for _, port := range slices.Backward(spec.Ports) { // Of two with one name, the first wins.
			given[port.Name] = port
		}
		intended := map[string]int32{}
		for _, port := range ServePorts(&service.Spec.RayClusterSpec) {
			intended[port.Name] = port.Port
		}
		for i, port := range ports {
			if own, found := given[port.Name]; found {
				ports[i] = retargeted(own, port, intended[port.Name])
			}
		}
		spec.Ports = ports
	}
	return &corev1.Service{ObjectMeta: meta, Spec: spec}
}

// retargeted keeps a user's port leading to Serve on a cluster from before the spec moved Serve's port.
func retargeted(own, actual corev1.ServicePort, intended int32) corev1.ServicePort {
	target := cmp.Or(own.TargetPort, intstr.FromInt32(own.Port))
	if target == intstr.FromInt32(intended) && intended != actual.Port {
		own.TargetPort = intstr.FromInt32(actual.Port)
	}
	return own
}

// BackendServiceName names the Service by which an HTTPRoute reaches one cluster.
func BackendServiceName(cluster string) string { return cluster + serveSuffix }

// BackendService returns that Service.
func BackendService(cluster *rayv1.RayCluster) *corev1.Service {
	routed := corev1.ServicePort{Name: "serve", Port: rayspec.ServePort(rayspec.HeadGroup(&cluster.Spec).Ray())}
	return &corev1.Service{
		ObjectMeta: childOf(cluster, BackendServiceName(cluster.Name), serveLabels(rayv1.KindRayService, cluster.Name)),
		Spec: corev1.ServiceSpec{
			Selector: ServeSelector(cluster), Type: cluster.Spec.HeadGroupSpec.ServiceType,
			Ports: addPorts(ServePorts(&cluster.Spec), routed),
		},
	}
}

// ServeConfigSecretName names the Secret in which a cluster's Serve config is kept.
func ServeConfigSecretName(cluster *rayv1.RayCluster) string { return cluster.Name + "-serve-config" }

// ServeConfigSecret returns that Secret.
func ServeConfigSecret(cluster *rayv1.RayCluster, data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: childOf(cluster, ServeConfigSecretName(cluster), clusterLabel(cluster)),
		Data:       data,
	}
}

// ServiceChild returns the owner and the labels that a RayService's clusters and Services have in common.
func ServiceChild(service *rayv1.RayService) *metav1.PartialObjectMetadata {
	labels := originLabels(rayv1.KindRayService, service.Name)
	return &metav1.PartialObjectMetadata{ObjectMeta: childOfService(service, "", labels)}
}

// NamedAfterService reports whether a cluster has a name that the service could have given it.
func NamedAfterService(service *rayv1.RayService, cluster string) bool {
	end, prefixed := strings.CutPrefix(cluster, service.Name)
	return prefixed && clusterEnd.MatchString(end)
}

func childOfService(service *rayv1.RayService, name string, labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: service.Namespace, Name: name, Labels: labels,
		OwnerReferences: ControlledBy(rayv1.KindRayService, service),
	}
}

func serveLabels(kind, origin string) map[string]string {
	return Overlay(originLabels(kind, origin), map[string]string{
		rayv1.LabelServe:   origin + "-serve",
		rayv1.LabelManaged: "true",
	})
}

// ServeSelector selects the pods of a cluster that may receive requests.
func ServeSelector(cluster *rayv1.RayCluster) map[string]string {
	return map[string]string{rayv1.LabelCluster: cluster.Name, rayv1.LabelServe: "true"}
}
