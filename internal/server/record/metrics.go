package record

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// unreadTime is how long a pod's logs may fail to be read before it is counted.
const unreadTime = time.Minute

var (
	eventsTaken = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "remora_history_events_total",
		Help: "Ray's events that were stored, and batches of which some were dropped.",
	}, []string{"outcome"})
	unreadPods = prometheus.NewDesc("remora_history_unread_pods",
		"Running pods whose logs have not been readable for a minute.", []string{"namespace"}, nil)
)

// Describe implements prometheus.Collector.
func (r *Recorder) Describe(out chan<- *prometheus.Desc) {
	eventsTaken.Describe(out)
	out <- unreadPods
}

// Collect implements prometheus.Collector.
func (r *Recorder) Collect(out chan<- prometheus.Metric) {
	eventsTaken.Collect(out)
	counts := map[string]float64{}
	for _, n := range r.pods.all() {
		n.mu.Lock()
		if !n.unreadSince.IsZero() && time.Since(n.unreadSince) > unreadTime {
			counts[n.cluster.namespace]++
		}
		n.mu.Unlock()
	}
	for namespace, count := range counts {
		out <- prometheus.MustNewConstMetric(unreadPods, prometheus.GaugeValue, count, namespace)
	}
}
