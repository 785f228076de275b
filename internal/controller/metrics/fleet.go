package metrics

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

var (
	objects = prometheus.NewDesc("remora_objects", "The Ray objects in each state.", []string{"kind", "namespace", "state"}, nil)
	stalled = prometheus.NewDesc("remora_stalled", "1 for each unfinished object that needs someone's help.",
		[]string{"kind", "namespace", "name", "reason"}, nil)
	open = prometheus.NewDesc("remora_open_clusters", "The clusters whose head answers a caller without a token.",
		[]string{"namespace", "reason"}, nil)
)

// fleet is every cached Ray object.
type fleet struct {
	clusters rayv1.RayClusterList
	jobs     rayv1.RayJobList
	services rayv1.RayServiceList
	cronJobs rayv1.RayCronJobList
}

type tally struct{ kind, namespace, state string }

func (f *fleet) report(out chan<- prometheus.Metric, perObject bool) {
	counts := map[tally]int{}
	count := func(kind string, object metav1.Object, conditions []metav1.Condition, state string) {
		counts[tally{kind, object.GetNamespace(), state}]++
		if stall := meta.FindStatusCondition(conditions, rayv1.ConditionStalled); stall != nil && stall.Status == metav1.ConditionTrue {
			out <- prometheus.MustNewConstMetric(stalled, prometheus.GaugeValue, 1, kind, object.GetNamespace(), object.GetName(), stall.Reason)
		}
	}
	for i := range f.clusters.Items {
		cluster := &f.clusters.Items[i]
		conditions := cluster.Status.Conditions
		count(rayv1.KindRayCluster, cluster, conditions, readiness(conditions, meta.IsStatusConditionTrue(conditions, rayv1.ConditionClusterSuspended)))
	}
	for i := range f.jobs.Items {
		job := &f.jobs.Items[i]
		state, conditions := job.Status.JobDeploymentStatus, job.Status.Conditions
		if state.Finished() {
			conditions = nil // A failed job is Stalled for good, and would keep an alert firing.
		}
		count(rayv1.KindRayJob, job, conditions, cmp.Or(string(state), "New"))
	}
	for i := range f.services.Items {
		service := &f.services.Items[i]
		count(rayv1.KindRayService, service, service.Status.Conditions, readiness(service.Status.Conditions, service.Spec.Suspend))
	}
	for i := range f.cronJobs.Items {
		cronJob := &f.cronJobs.Items[i]
		count(rayv1.KindRayCronJob, cronJob, cronJob.Status.Conditions, readiness(cronJob.Status.Conditions, cronJob.Spec.Suspend))
	}
	for key, n := range counts {
		out <- prometheus.MustNewConstMetric(objects, prometheus.GaugeValue, float64(n), key.kind, key.namespace, key.state)
	}
	f.reportOpen(out)
	if perObject {
		f.reportEach(out)
	}
}

func (f *fleet) reportOpen(out chan<- prometheus.Metric) {
	counts := map[[2]string]int{}
	for i := range f.clusters.Items {
		cluster := &f.clusters.Items[i]
		closed := meta.FindStatusCondition(cluster.Status.Conditions, rayv1.ConditionClosed)
		if closed != nil && closed.Status == metav1.ConditionFalse {
			counts[[2]string{cluster.Namespace, closed.Reason}]++
		}
	}
	for labels, n := range counts {
		out <- prometheus.MustNewConstMetric(open, prometheus.GaugeValue, float64(n), labels[:]...)
	}
}

func readiness(conditions []metav1.Condition, suspended bool) string {
	switch {
	case suspended:
		return "Suspended"
	case meta.IsStatusConditionTrue(conditions, rayv1.ConditionReady):
		return "Ready"
	default:
		return "NotReady"
	}
}
