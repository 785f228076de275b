package metrics

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
)

var (
	objectsOpts = prometheus.GaugeOpts{Name: "remora_objects", Help: "The Ray objects in each state."}
	openOpts    = prometheus.GaugeOpts{
		Name: "remora_open_clusters",
		Help: "The clusters whose head answers a caller without a token.",
	}
	stalled = prometheus.NewDesc("remora_stalled", "1 for each unfinished object that needs someone's help.",
		[]string{"kind", "namespace", "name", "reason"}, nil)
)

// fleet is every cached Ray object.
type fleet struct {
	clusters rayv1.RayClusterList
	jobs     rayv1.RayJobList
	services rayv1.RayServiceList
	cronJobs rayv1.RayCronJobList
	pools    v1alpha1.RayClusterPoolList
}

func (f *fleet) report(out chan<- prometheus.Metric, perObject bool) {
	objects := prometheus.NewGaugeVec(objectsOpts, []string{"kind", "namespace", "state"})
	open := prometheus.NewGaugeVec(openOpts, []string{"namespace", "reason"})
	count := func(kind string, object metav1.Object, conditions []metav1.Condition, state string) {
		objects.WithLabelValues(kind, object.GetNamespace(), state).Inc()
		stall := meta.FindStatusCondition(conditions, rayv1.ConditionStalled)
		if stall != nil && stall.Status == metav1.ConditionTrue {
			out <- gauge(stalled, 1, kind, object.GetNamespace(), object.GetName(), stall.Reason)
		}
	}
	for i := range f.clusters.Items {
		cluster := &f.clusters.Items[i]
		conditions := cluster.Status.Conditions
		suspended := meta.IsStatusConditionTrue(conditions, rayv1.ConditionClusterSuspended)
		count(rayv1.KindRayCluster, cluster, conditions, readiness(conditions, suspended))
		closed := meta.FindStatusCondition(conditions, rayv1.ConditionClosed)
		if closed != nil && closed.Status == metav1.ConditionFalse {
			open.WithLabelValues(cluster.Namespace, closed.Reason).Inc()
		}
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
		service, conditions := &f.services.Items[i], f.services.Items[i].Status.Conditions
		count(rayv1.KindRayService, service, conditions, readiness(conditions, service.Spec.Suspend))
	}
	for i := range f.cronJobs.Items {
		cronJob, conditions := &f.cronJobs.Items[i], f.cronJobs.Items[i].Status.Conditions
		count(rayv1.KindRayCronJob, cronJob, conditions, readiness(conditions, cronJob.Spec.Suspend))
	}
	for i := range f.pools.Items {
		pool, conditions := &f.pools.Items[i], f.pools.Items[i].Status.Conditions
		count(v1alpha1.KindPool, pool, conditions, readiness(conditions, false))
		reportPool(out, pool)
	}
	objects.Collect(out)
	open.Collect(out)
	if perObject {
		f.reportEach(out)
	}
}

func gauge(series *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(series, prometheus.GaugeValue, value, labels...)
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
