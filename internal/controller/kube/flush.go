package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/remora-ray/remora/internal/model/history"
)

const (
	flushDialTimeout = 2 * time.Second
	// flushLifetime is how long a flush counts once it has ended, however it ended.
	flushLifetime = 15 * time.Second
	// flushPause is how long a server that hangs is left alone.
	flushPause = 30 * time.Second

	flushDone, flushFailed, flushSkipped = "done", "failed", "skipped"
)

var flushOutcomes = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "remora_history_flushes_total",
	Help: "Requests that the history server store the logs of pods before they are deleted.",
}, []string{"outcome"})

// Flusher asks the history server to store what is about to be deleted. All controllers share one, so
// that a cluster's flush also counts for its pods.
type Flusher struct {
	url  string
	http *http.Client
	pods func(namespace, cluster string) []*corev1.Pod

	mu sync.Mutex
	// flushes has, by cluster, those that are under way or still count.
	flushes     map[types.UID][]*flush
	pausedUntil time.Time
}

type flush struct {
	pods    sets.Set[types.UID]
	ended   bool
	waiters sets.Set[waiter]
}

// waiter is an object to wake.
type waiter struct {
	queue   workqueue.TypedInterface[reconcile.Request]
	request reconcile.Request
}

// doomedPods are the pods of one cluster that run Ray, and that a deletion would end.
type doomedPods struct {
	cluster types.UID
	pods    []*corev1.Pod
	// wholeCluster says that the cluster itself goes.
	wholeCluster bool
	// timeout bounds their flush.
	timeout time.Duration
}

// NewFlusher returns a Flusher for the server that takes flushes at intakeURL.
func NewFlusher(intakeURL string, pods *PodIndex) *Flusher {
	for _, outcome := range []string{flushDone, flushFailed, flushSkipped} {
		flushOutcomes.WithLabelValues(outcome) // An alert on a rate needs the first zero.
	}
	dialer := &net.Dialer{Timeout: flushDialTimeout}
	return &Flusher{
		url: intakeURL + history.FlushPath,
		http: &http.Client{
			// It uses no proxy, and keeps no connection: one to a server that has gone would hang.
			Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true},
		},
		pods:    pods.Of,
		flushes: map[types.UID][]*flush{},
	}
}

// request starts a flush of those pods that have none, unless it is too late for one. It reports whether
// any of their flushes is under way, whose end then wakes w.
func (f *Flusher) request(ctx context.Context, doomed doomedPods, w waiter, tooLate bool) (pending bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	unflushed := slices.Clone(doomed.pods)
	for _, earlier := range f.flushes[doomed.cluster] {
		before := len(unflushed)
		unflushed = slices.DeleteFunc(unflushed, func(pod *corev1.Pod) bool { return earlier.pods.Has(pod.UID) })
		if !earlier.ended && len(unflushed) < before {
			earlier.waiters.Insert(w)
			pending = true
		}
	}
	if len(unflushed) == 0 {
		return pending
	}

	next := &flush{pods: sets.New[types.UID](), waiters: sets.New[waiter]()}
	body := history.Flush{Cluster: doomed.cluster}
	for _, pod := range unflushed {
		next.pods.Insert(pod.UID)
		if !doomed.wholeCluster {
			body.Pods = append(body.Pods, pod.Name)
		}
	}
	f.flushes[doomed.cluster] = append(f.flushes[doomed.cluster], next)
	if tooLate || time.Now().Before(f.pausedUntil) {
		f.end(doomed.cluster, next, flushSkipped)
		return pending
	}
	next.waiters.Insert(w)
	go f.run(context.WithoutCancel(ctx), next, body, doomed.timeout)
	return true
}

func (f *Flusher) run(ctx context.Context, started *flush, body history.Flush, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	outcome, err := flushDone, f.post(ctx, body)
	if err != nil {
		outcome = flushFailed
		log.FromContext(ctx).Info("Deleting pods whose last logs may not be in history", "cause", err.Error())
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if cause, ok := errors.AsType[net.Error](err); ok && cause.Timeout() {
		f.pausedUntil = time.Now().Add(flushPause)
	}
	f.end(body.Cluster, started, outcome)
}

func (f *Flusher) post(ctx context.Context, body history.Flush) error {
	text, _ := json.Marshal(body) // It has only strings.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, f.url, bytes.NewReader(text))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := f.http.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusNoContent {
		return fmt.Errorf("the history server answered %s", reply.Status)
	}
	return nil
}

// end needs the lock.
func (f *Flusher) end(cluster types.UID, ended *flush, outcome string) {
	flushOutcomes.WithLabelValues(outcome).Inc()
	ended.ended = true
	for w := range ended.waiters {
		w.queue.Add(w.request)
	}
	time.AfterFunc(flushLifetime, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.flushes[cluster] = slices.DeleteFunc(f.flushes[cluster], func(other *flush) bool { return other == ended })
		if len(f.flushes[cluster]) == 0 {
			delete(f.flushes, cluster)
		}
	})
}
