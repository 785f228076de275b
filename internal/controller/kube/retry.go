package kube

import (
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	minRetryDelay = 10 * time.Millisecond
	maxRetryDelay = 30 * time.Second
)

// retryLimiter is the work queue's rate limiter. The stock one would start anew whenever a reconcile is
// postponed for a stale cache, and would sleep through a deadline.
type retryLimiter struct {
	mu     sync.Mutex
	failed map[reconcile.Request]retry
}

type retry struct {
	count int
	since time.Time
	// delay is backoff, unless a wake-up comes sooner.
	backoff, delay time.Duration
}

// recordFailure returns how long to wait: twice as long as before, but not past wakeAt.
func (r *retryLimiter) recordFailure(request reconcile.Request, wakeAt time.Time) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	state := r.failed[request]
	if state.count++; state.count == 1 {
		state.since = time.Now()
	}
	state.backoff = min(max(2*state.backoff, minRetryDelay), maxRetryDelay)
	state.delay = state.backoff
	if until := time.Until(wakeAt); until > 0 {
		state.delay = min(state.delay, until)
	}
	r.failed[request] = state
	return state.delay
}

// failingFor returns for how long an object's reconciles have all failed.
func (r *retryLimiter) failingFor(key client.ObjectKey) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if state, ok := r.failed[reconcile.Request{NamespacedName: key}]; ok {
		return time.Since(state.since)
	}
	return 0
}

func (r *retryLimiter) reset(request reconcile.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.failed, request)
}

// When returns the delay that recordFailure chose. A reconcile that panicked has none, and waits the longest.
func (r *retryLimiter) When(request reconcile.Request) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if state, ok := r.failed[request]; ok {
		return state.delay
	}
	return maxRetryDelay
}

// NumRequeues returns how many reconciles have failed in a row.
func (r *retryLimiter) NumRequeues(request reconcile.Request) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failed[request].count
}

// Forget does nothing, as the queue also calls it for a reconcile that was only postponed.
func (r *retryLimiter) Forget(reconcile.Request) {}
