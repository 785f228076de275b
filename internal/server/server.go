// Package server is remora-server: it wires the recorder, the ledger, the store, the front and the site together.
package server

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/archive"
	"github.com/remora-ray/remora/internal/server/front"
	"github.com/remora-ray/remora/internal/server/guard"
	"github.com/remora-ray/remora/internal/server/ledger"
	"github.com/remora-ray/remora/internal/server/packages"
	"github.com/remora-ray/remora/internal/server/record"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/shared/sleep"
	"github.com/remora-ray/remora/internal/shared/version"
)

const (
	// drainTimeout is how long the last writes get after a signal.
	drainTimeout = 5 * time.Second
	// gcPercent halves Go's default, as the operator does: the heap is mostly caches that stay.
	gcPercent = 50
)

// Main runs the server until ctx ends, and returns the exit status.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	s, err := parse(args, stdout)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	}
	if err != nil {
		fmt.Fprintln(stderr, "remora-server:", err)
		return 2
	}
	logger := slog.New(slog.NewJSONHandler(stderr, nil))
	slog.SetDefault(logger)
	log.SetLogger(logr.FromSlogHandler(logger.Handler()))
	klog.SetSlogLogger(logger)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	slog.Info("Starting", "version", version.Current, "namespaces", s.watched)
	if err := run(ctx, s); err != nil && ctx.Err() == nil {
		slog.Error("Cannot run", "error", err)
		return 1
	}
	return 0
}

func run(signalled context.Context, s *settings) error {
	// What has been read is stored before the rest stops.
	ctx, stop := context.WithCancel(context.WithoutCancel(signalled))
	defer stop()
	stopAtOnce := context.AfterFunc(signalled, stop)

	k, err := connect(s)
	if err != nil {
		return err
	}
	if err := k.startCache(ctx); err != nil {
		return err
	}
	bucket, err := store.OpenBucket(ctx, s.store)
	if err != nil {
		return fmt.Errorf("--store: %w", err)
	}
	defer bucket.Close()
	metrics, intake, reads := prometheus.NewRegistry(), &lateHandler{}, &lateHandler{}
	site, err := newSite(ctx, s, k, reads)
	if err != nil {
		return err
	}
	hours, readPort := startLedger(ctx, s, k, reads)
	if err := listenOnAll(ctx, s, k, metrics, intake, readPort, site.handler()); err != nil {
		return err
	}
	tickets := access.NewTickets(k.kube, s.namespace)
	go tickets.Sweep(ctx)

	stored, err := openStore(ctx, bucket)
	if err != nil {
		return err
	}
	go hours.Keep(ctx, stored)
	recorder, runs, err := startRecorder(ctx, stored, k.Options)
	if err != nil {
		return err
	}
	uploaded, err := packages.Start(ctx, stored, recorder, k.kube)
	if err != nil {
		return err
	}
	metrics.MustRegister(recorder)
	intake.set(intakeRoutes(recorder, uploaded))
	reads.set(front.New(runs, uploaded, hours, tickets, k.rights))
	go stored.KeepTidy(ctx, store.Retention{MaxAge: s.retention, MaxSize: s.maxSize.Value(), Lives: recorder.RunLives})
	go importArchive(ctx, s, k.Core.Namespaces(), stored, runs)
	slog.Info("Recording")

	stopAtOnce()
	<-signalled.Done()
	drain, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	hours.Drain(drain)
	recorder.Drain(drain)
	return nil
}

// startRecorder has the archive sum up each run as soon as it is stored.
func startRecorder(
	ctx context.Context, stored *store.Store, options record.Options,
) (*record.Recorder, *archive.Archive, error) {
	recorder := record.New(stored, options)
	runs := archive.New(stored, recorder)
	recorder.Ended = func(tenant store.Tenant, run types.UID) { runs.Prepare(ctx, tenant, run) }
	return recorder, runs, recorder.Start(ctx)
}

func intakeRoutes(recorder *record.Recorder, uploaded *packages.Packages) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("POST "+history.EventsPath("{namespace}", "{pod}", "{key}"), recorder.ServeEvents)
	routes.HandleFunc("POST "+history.FlushPath, recorder.ServeFlush)
	routes.HandleFunc("POST "+history.DeliverPath, uploaded.ServeDelivery)
	return routes
}

// startLedger counts, and hears who creates what, before the store is open. It returns the read port's handler.
func startLedger(ctx context.Context, s *settings, k *connection, reads http.Handler) (*ledger.Ledger, http.Handler) {
	witness, routes := ledger.NewWitness(k.kube), http.NewServeMux()
	routes.Handle("POST "+ledger.WitnessPath, witness)
	routes.Handle("/", reads)
	hours := ledger.New(s.usage, &record.Tenants{Core: k.Core}, witness)
	go hours.Watch(ctx, k.Cache)
	return hours, routes
}

// listenOnAll makes the server ready whatever the store does, so that its metrics can say what is wrong.
func listenOnAll(
	ctx context.Context, s *settings, k *connection, metrics *prometheus.Registry, intake, reads, site http.Handler,
) error {
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics.MustRegister(store.Metrics()...)
	metrics.MustRegister(guard.Metrics()...)
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	for _, probe := range []string{"/healthz", "/readyz"} {
		routes.Handle("GET "+probe, healthy)
	}
	readTLS, apiTLS, err := startTLS(ctx, s, k)
	if err != nil {
		return err
	}
	return errors.Join(listen(ctx, s.intakeAddress, intake, nil), listen(ctx, s.readAddress, reads, readTLS),
		listen(ctx, s.apiAddress, site, apiTLS), listen(ctx, s.metricsAddress, routes, nil))
}

// openStore waits for a store that is down.
func openStore(ctx context.Context, bucket *store.Bucket) (*store.Store, error) {
	for {
		if opened, err := store.Open(ctx, bucket); err == nil {
			return opened, nil
		}
		if err := sleep.For(ctx, 2*time.Second); err != nil {
			return nil, err
		}
	}
}
