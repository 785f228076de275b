package guard

import "github.com/prometheus/client_golang/prometheus"

// Anyone can read these, so no label has a part of a request. A route is its pattern.
var (
	requestsTotal = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "remora_api_requests_total", Help: "Requests to the API, the console and dashboards that have ended.",
	}, []string{"route", "code"})
	refusalsTotal = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "remora_api_refusals_total", Help: "Requests that were past a limit.",
	}, []string{"limit"})
	openRequests = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "remora_api_open_requests", Help: "The open requests of all users.",
	}, []string{"kind"})
	droppedLines = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "remora_api_audit_dropped_total", Help: "Refused changes that came too fast to be logged.",
	})
)

// Metrics returns those of this package.
func Metrics() []prometheus.Collector {
	// An alert sees a rise only from a value that it has seen.
	for _, limit := range []string{"size", "pace", "rate", "requests", "streams", "bodies", "server"} {
		refusalsTotal.WithLabelValues(limit)
	}
	return []prometheus.Collector{requestsTotal, refusalsTotal, openRequests, droppedLines}
}
