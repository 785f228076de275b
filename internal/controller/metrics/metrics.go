// Package metrics exports series about Ray objects. They are worked out from the cached objects at
// each scrape, so they survive a restart and go when their object does.
package metrics

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

const scrapeTimeout = 5 * time.Second

// Options say what is exported.
type Options struct {
	Version string
	// PerObject adds the series that exist once for each object, the kuberay_* ones among them.
	PerObject bool
}

// Setup adds the series to a manager's /metrics. Only the leader reports on objects, so that a sum
// over replicas counts each once. The manager's cache must already watch the four Ray kinds.
func Setup(mgr manager.Manager, options Options) error {
	runtimemetrics.RegisterRESTClientMetrics(
		runtimemetrics.MetricRequestLatency,
		runtimemetrics.MetricRateLimiterLatency,
		runtimemetrics.MetricDNSResolutionLatency,
		runtimemetrics.MetricRequestSize,
		runtimemetrics.MetricResponseSize,
		runtimemetrics.MetricRequestRetry)
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name:        "remora_build_info",
		Help:        "The operator's version.",
		ConstLabels: prometheus.Labels{"version": options.Version},
	})
	build.Set(1)

	onceLeading := manager.RunnableFunc(func(context.Context) error {
		return runtimemetrics.Registry.Register(&collector{mgr.GetCache(), options.PerObject})
	})
	return errors.Join(runtimemetrics.Registry.Register(build), mgr.Add(onceLeading))
}

type collector struct {
	cache     client.Reader
	perObject bool
}

// Describe sends nothing, which lets the set of series follow the objects.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	var all fleet
	for _, list := range []client.ObjectList{&all.clusters, &all.jobs, &all.services, &all.cronJobs} {
		if err := c.cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
			return
		}
	}
	// The cache lacks pools if their CRD is not installed, and then there are none.
	_ = c.cache.List(ctx, &all.pools, client.UnsafeDisableDeepCopy)
	all.report(out, c.perObject)
}
