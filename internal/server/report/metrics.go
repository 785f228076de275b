package report

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/utils/ptr"

	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/user/ask"
)

const (
	// metricsLifetime is how long one report serves all scrapers.
	metricsLifetime = time.Minute
	// maxRows have series of their own. The smaller ones are summed in each namespace, with the user and pool other.
	maxRows = 500
	other   = "(other)"
)

func (r *Report) metrics(w http.ResponseWriter, request *http.Request) error {
	ctx := request.Context()
	need := access.Need{Action: "reading all usage", Rights: []access.Right{access.ReadMetrics}}
	if err := r.rights.Require(ctx, access.CallerOf(ctx), need); err != nil {
		return err
	}
	gauges, err := r.month.get(ctx)
	if err == nil {
		promhttp.HandlerFor(gauges, promhttp.HandlerOpts{}).ServeHTTP(w, request)
	}
	return err
}

// monthSoFar has the hours since the month began in UTC. They are gauges, as a figure falls when the ledger learns
// that a pod ended earlier, or drops a day. Prometheus would take a counter that falls for a new one, and count all
// of its hours again.
type monthSoFar struct {
	ask func(context.Context, usage.Query) (usage.Report, error)

	mu      sync.Mutex
	gauges  *prometheus.Registry
	expires time.Time
}

func (m *monthSoFar) get(ctx context.Context) (prometheus.Gatherer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if now.Before(m.expires) {
		return m.gauges, nil
	}
	query, err := ask.Usage{Month: "this", By: []string{usage.ByNamespace, usage.ByUser, usage.ByPool}}.Query(now, nil)
	if err != nil {
		return nil, err
	}
	report, err := m.ask(ctx, query)
	if err != nil {
		return nil, err
	}
	m.gauges, m.expires = gaugesOf(report), now.Add(metricsLifetime)
	return m.gauges, nil
}

func gaugesOf(report usage.Report) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	add := func(name, help string, fixed prometheus.Labels, figure func(usage.Hours) float64) {
		gauge := prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "remora_usage_" + name, Help: help + " since the month began in UTC.", ConstLabels: fixed,
		}, []string{"namespace", "user", "pool", "state"})
		registry.MustRegister(gauge)
		for i, row := range report.Rows {
			user, pool := row.Keys[usage.ByUser], row.Keys[usage.ByPool]
			if i >= maxRows {
				user, pool = other, other
			}
			idle, warm := figure(row.Idle), figure(row.Warm)
			states := map[string]float64{"busy": max(0, figure(row.Hours)-idle-warm), "idle": idle, "warm": warm}
			for state, value := range states {
				gauge.WithLabelValues(row.Keys[usage.ByNamespace], user, pool, state).Add(value)
			}
		}
	}
	add("cpu_hours", "CPU hours", nil, func(h usage.Hours) float64 { return h.CPU })
	add("memory_gib_hours", "GiB hours of memory", nil, func(h usage.Hours) float64 { return h.Memory })
	add("gpu_hours", "GPU hours", nil, func(h usage.Hours) float64 { return h.GPU })
	if report.Total.Cost != nil {
		add("cost", "The cost", prometheus.Labels{"currency": report.Currency},
			func(h usage.Hours) float64 { return ptr.Deref(h.Cost, 0) })
	}
	return registry
}
