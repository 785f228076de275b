package kube

import (
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	firstRetry = 10 * time.Millisecond
	lastRetry  = 30 * time.Second
)

// retries is the work queue's rate limiter. The stock one would start anew whenever a pass is put
// off for a stale cache, and would sleep through a deadline.
type retries struct {
	mu     sync.Mutex
	failed map[reconcile.Request]retry
}

type retry struct {
	count          int
	since          time.Time
	backoff, delay time.Duration
}

func newRetries() *retries { return &retries{failed: map[reconcile.Request]retry{}} }

// next notes a failure, and returns how long to wait: twice as long as before, but not past wakeAt.
func (r *retries) next(request reconcile.Request, wakeAt time.Time) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	state := r.failed[request]
	if state.count++; state.count == 1 {
		state.since = time.Now()
	}
	state.backoff = min(max(2*state.backoff, firstRetry), lastRetry)
	state.delay = state.backoff
	if until := time.Until(wakeAt); until > 0 {
		state.delay = min(state.delay, until)
	}
	r.failed[request] = state
	return state.delay
}

// failingFor returns for how long an object's passes have all failed.
func (r *retries) failingFor(key client.ObjectKey) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if state, ok := r.failed[reconcile.Request{NamespacedName: key}]; ok {
		return time.Since(state.since)
	}
	return 0
}

func (r *retries) reset(request reconcile.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.failed, request)
}

// When returns the delay that next chose. A pass that panicked has none, and waits the longest.
func (r *retries) When(request reconcile.Request) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if state, ok := r.failed[request]; ok {
		return state.delay
	}
	return lastRetry
}

// NumRequeues returns how many passes have failed in a row.
func (r *retries) NumRequeues(request reconcile.Request) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failed[request].count
}

// Forget does nothing, as the queue also calls it for a pass that was only put off.
func (r *retries) Forget(reconcile.Request) {}
