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
	// failed maps a request to its retry. Reconciles of one object never overlap, so neither do its updates.
	failed sync.Map
}

// retry is the state of an object whose last reconciles have all failed.
type retry struct {
	count int
	since time.Time
	// delay is backoff, unless a wake-up comes sooner.
	backoff, delay time.Duration
}

// get returns a retry with a count of 0 for an object that is not failing.
func (r *retryLimiter) get(request reconcile.Request) retry {
	if state, failing := r.failed.Load(request); failing {
		return state.(retry)
	}
	return retry{since: time.Now(), delay: maxRetryDelay}
}

// recordFailure returns how long to wait: twice as long as before, but not past wakeAt.
func (r *retryLimiter) recordFailure(request reconcile.Request, wakeAt time.Time) time.Duration {
	state := r.get(request)
	state.count++
	state.backoff = min(max(2*state.backoff, minRetryDelay), maxRetryDelay)
	state.delay = state.backoff
	if until := time.Until(wakeAt); until > 0 {
		state.delay = min(state.delay, until)
	}
	r.failed.Store(request, state)
	return state.delay
}

// failingFor returns for how long an object's reconciles have all failed.
func (r *retryLimiter) failingFor(key client.ObjectKey) time.Duration {
	return time.Since(r.get(reconcile.Request{NamespacedName: key}).since)
}

func (r *retryLimiter) reset(request reconcile.Request) { r.failed.Delete(request) }

// When returns the delay that recordFailure chose. A reconcile that panicked has none, and waits the longest.
func (r *retryLimiter) When(request reconcile.Request) time.Duration { return r.get(request).delay }

// NumRequeues returns how many reconciles have failed in a row.
func (r *retryLimiter) NumRequeues(request reconcile.Request) int { return r.get(request).count }

// Forget does nothing, as the queue also calls it for a reconcile that was only postponed.
func (r *retryLimiter) Forget(reconcile.Request) {}
