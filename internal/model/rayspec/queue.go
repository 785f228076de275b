package rayspec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

const (
	// labelKueuePodSet is on each template that Kueue has admitted, also where no label names a queue.
	labelKueuePodSet = "kueue.x-k8s.io/podset"
	// annotationKueueWorkload names, on an admitted template, the Workload that holds its quota.
	annotationKueueWorkload = "kueue.x-k8s.io/workload"
)

// Queued reports whether Kueue holds quota for the pods of spec, which belongs to object. That quota
// is for the head and each group's replicas × numOfHosts, and for no pod more.
func Queued(object metav1.Object, spec *rayv1.RayClusterSpec) bool {
	return object.GetLabels()[rayv1.LabelKueueQueue] != "" || spec.HeadGroupSpec.Template.Labels[labelKueuePodSet] != ""
}

// Elastic reports whether Kueue resizes an object's quota while its pods run. It suspends any other
// object whose counts change.
func Elastic(object metav1.Object) bool {
	return object.GetAnnotations()["kueue.x-k8s.io/elastic-job"] == "true"
}

// RequeuedOnResize reports whether Kueue suspends a queued cluster whose counts are edited. It does
// not look at those of a cluster that it admitted as part of a job or a service.
func RequeuedOnResize(cluster *rayv1.RayCluster) bool {
	withJob := strings.HasPrefix(cluster.Spec.HeadGroupSpec.Template.Annotations[annotationKueueWorkload], "rayjob-")
	return !Elastic(cluster) && !Autoscaling(&cluster.Spec) && !withJob && !AdmittedWithService(cluster)
}

// DropQueueMarks clears the fields of a template that Kueue changes when it admits or evicts.
func DropQueueMarks(template *corev1.PodTemplateSpec) {
	template.Labels, template.Annotations = nil, nil
	template.Spec.NodeSelector, template.Spec.Tolerations, template.Spec.SchedulingGates = nil, nil, nil
}

// AsAdmitted returns spec, which belongs to object, as Kueue counts it: minReplicas does not raise a
// queued group above its replicas. The result shares memory with spec.
func AsAdmitted(object metav1.Object, spec *rayv1.RayClusterSpec) *rayv1.RayClusterSpec {
	if !Queued(object, spec) {
		return spec
	}
	admitted := *spec
	admitted.WorkerGroupSpecs = slices.Clone(spec.WorkerGroupSpecs)
	for i := range admitted.WorkerGroupSpecs {
		if group := &admitted.WorkerGroupSpecs[i]; deref(group.MinReplicas) > deref(group.Replicas) {
			group.MinReplicas = new(max(deref(group.Replicas), 0))
		}
	}
	return &admitted
}

// ServiceAdmitted reports whether Kueue has admitted a RayService as a whole, and not each of its clusters.
func ServiceAdmitted(service *rayv1.RayService) bool {
	return service.Spec.RayClusterSpec.HeadGroupSpec.Template.Labels[labelKueuePodSet] != ""
}

// AdmittedWithService reports whether a cluster was made from such a service.
func AdmittedWithService(cluster *rayv1.RayCluster) bool {
	return strings.HasPrefix(cluster.Spec.HeadGroupSpec.Template.Annotations[annotationKueueWorkload], "rayservice-")
}

// QueuedByItself reports whether a service's cluster is in Kueue's queue, and was not admitted with the service.
func QueuedByItself(cluster *rayv1.RayCluster) bool {
	return Queued(cluster, &cluster.Spec) && !AdmittedWithService(cluster)
}
