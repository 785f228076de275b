package raywatch

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/remora-ray/remora/internal/shared/ray"
)

var requestDuration = promauto.With(metrics.Registry).NewHistogramVec(prometheus.HistogramOpts{
	Name:    "remora_ray_request_duration_seconds",
	Help:    "How long calls to Ray's dashboards and Serve proxies take.",
	Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2, 5, 10, 30, 60, 120},
}, []string{"operation", "route", "outcome"})

func observer(route string) func(string, ray.Kind, time.Duration) {
	return func(operation string, failure ray.Kind, took time.Duration) {
		requestDuration.WithLabelValues(operation, route, cmp.Or(string(failure), "success")).Observe(took.Seconds())
	}
}
