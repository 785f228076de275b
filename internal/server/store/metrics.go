package store

import "github.com/prometheus/client_golang/prometheus"

const removedForAge, removedForSize = "age", "size"

var (
	storeUp = prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "remora_history_store_up", Help: "Whether the store took the last write.",
	})
	writeSeconds = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "remora_history_write_seconds", Help: "How long writes to the store take.",
		Buckets: []float64{0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30},
	})
	storedBytes = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "remora_history_stored_bytes", Help: "The size of a namespace's history.",
	}, []string{"namespace"})
	maxBytes = prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "remora_history_max_bytes", Help: "The size above which old history is removed.",
	})
	removedBytes = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "remora_history_removed_bytes_total", Help: "What retention has removed, for its age or for size.",
	}, []string{"reason"})
)

// Metrics returns those of this package.
func Metrics() []prometheus.Collector {
	// An alert sees a rise only from a value that it has seen.
	removedBytes.WithLabelValues(removedForAge)
	removedBytes.WithLabelValues(removedForSize)
	return []prometheus.Collector{storeUp, writeSeconds, storedBytes, maxBytes, removedBytes}
}
