package rayspec

import (
	"strings"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// annotationKueueWorkload names, on an admitted template, the Workload that holds its quota.
const annotationKueueWorkload = "kueue.x-k8s.io/workload"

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
