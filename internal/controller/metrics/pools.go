package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/remora-ray/remora/api/remora/v1alpha1"
)

var (
	poolClusters = describePool("remora_pool_clusters", "A pool's warm, starting and claimed clusters.", "state")
	poolWanted   = describePool("remora_pool_wanted_warm_clusters", "How many clusters a pool is to keep ready.")
	poolLimit    = describePool("remora_pool_max_clusters", "A pool's limit on clusters, if it has one.")
	poolWaiting  = describePool("remora_pool_waiting_jobs", "The jobs that wait for a cluster of a pool.")
)

func describePool(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"namespace", "name"}, labels...), nil)
}

func reportPool(out chan<- prometheus.Metric, pool *v1alpha1.RayClusterPool) {
	set := func(series *prometheus.Desc, value int32, labels ...string) {
		out <- gauge(series, float64(value), append([]string{pool.Namespace, pool.Name}, labels...)...)
	}
	set(poolClusters, pool.Status.Warm, "warm")
	set(poolClusters, pool.Status.Starting, "starting")
	set(poolClusters, pool.Status.Claimed, "claimed")
	set(poolWanted, pool.Spec.Warm)
	set(poolWaiting, pool.Status.Waiting)
	if limit := pool.Spec.MaxClusters; limit != nil {
		set(poolLimit, *limit)
	}
}
