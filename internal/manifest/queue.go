package manifest

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// labelKueuePodSet is on each template that Kueue has admitted, also where no label names a queue.
const labelKueuePodSet = "kueue.x-k8s.io/podset"

// Queued reports whether Kueue holds quota for the pods of spec, which belongs to object. That quota
// is for the head and each group's replicas × numOfHosts, and for no pod more.
func Queued(object metav1.Object, spec *rayv1.RayClusterSpec) bool {
	return object.GetLabels()[rayv1.LabelKueueQueue] != "" || spec.HeadGroupSpec.Template.Labels[labelKueuePodSet] != ""
}

// AsAdmitted returns a cluster as Kueue counts it: minReplicas does not raise a queued group above
// its replicas. The result is a copy if that changes anything.
func AsAdmitted(cluster *rayv1.RayCluster) *rayv1.RayCluster {
	raised := func(group rayv1.WorkerGroupSpec) bool { return deref(group.MinReplicas) > deref(group.Replicas) }
	if !Queued(cluster, &cluster.Spec) || !slices.ContainsFunc(cluster.Spec.WorkerGroupSpecs, raised) {
		return cluster
	}
	cluster = cluster.DeepCopy()
	for i, group := range cluster.Spec.WorkerGroupSpecs {
		if raised(group) {
			cluster.Spec.WorkerGroupSpecs[i].MinReplicas = new(max(deref(group.Replicas), 0))
		}
	}
	return cluster
}
