package kube

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/remora-ray/remora/internal/model/change"
)

const (
	// maxRecheckDelay bounds the wait before another look at a stale cache.
	maxRecheckDelay  = time.Second
	reconcileTimeout = 2 * time.Minute
)

var staleSkips = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "remora_stale_cache_skips_total",
	Help: "Reconciles put off because the cache did not yet show the operator's own writes.",
}, []string{"kind"})

// ControllerOptions returns the settings for the controller that uses c.
func (c *Client) ControllerOptions() controller.Options {
	return controller.Options{RateLimiter: &c.retries, ReconciliationTimeout: reconcileTimeout}
}

// ReconcileFunc reconciles one object, of which it gets its own copy. It returns when to run again although
// nothing has changed, or the zero time for never.
type ReconcileFunc[P client.Object] func(ctx context.Context, object P) (wakeAt time.Time, err error)

// Reconciler runs next on a cache that shows all earlier writes made through c for that object, and after
// restoring any spec fields that a client has dropped. forget, unless nil, is told of an object that no longer
// exists. A reconcile that fails on stale data, or because its namespace is terminating, is retried without a
// log line. Retries back off, but never past the wake-up.
func Reconciler[T any, P objectPointer[T]](
	c *Client, next ReconcileFunc[P], forget func(client.ObjectKey),
) reconcile.Reconciler {
	next = withDroppedFieldsRestored(c, next)
	skips := staleSkips.WithLabelValues(change.Kind(P(new(T))))
	statusesNotStored.WithLabelValues(crdName(P(new(T)))) // An alert on a rate needs the first zero.
	rechecks := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](minRetryDelay, maxRecheckDelay)

	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		object, fresh, err := getFresh[T, P](ctx, c, request.NamespacedName)
		if err != nil {
			c.retries.recordFailure(request, time.Time{})
			return reconcile.Result{}, err
		} else if !fresh {
			skips.Inc()
			return reconcile.Result{RequeueAfter: rechecks.When(request)}, nil
		}
		rechecks.Forget(request)

		var wakeAt time.Time
		switch {
		case object == nil:
			c.forget(request)
			if forget != nil {
				forget(request.NamespacedName)
			}
		case DecodeError(object) != nil:
			err = c.reconcileUnreadable(ctx, object)
		default:
			wakeAt, err = next(ctx, object)
		}
		return c.requeue(request, wakeAt, err)
	})
}

// requeue turns the end of a reconcile into what controller-runtime is to do next.
func (c *Client) requeue(request reconcile.Request, wakeAt time.Time, err error) (reconcile.Result, error) {
	wakeAt = change.Earliest(wakeAt, c.backoff.endReconcile(request.NamespacedName))
	wakeAt = change.Earliest(wakeAt, c.holds.endReconcile(request.NamespacedName))
	if err == nil {
		c.retries.reset(request)
		return requeueAt(wakeAt), nil
	}
	delay := c.retries.recordFailure(request, wakeAt)
	if IsStale(err) || errors.Is(err, errBackedOff) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return reconcile.Result{RequeueAfter: delay}, nil
	}
	return reconcile.Result{}, err
}

// forget drops all that is kept about an object that no longer exists.
func (c *Client) forget(request reconcile.Request) {
	c.guard.forget(request.NamespacedName)
	c.backoff.forget(request.NamespacedName)
	c.mutated.forget(request.NamespacedName)
	c.holds.forget(request.NamespacedName)
	c.removeFromListing(request.NamespacedName)
}

// getFresh reads from the cache, once that shows what this and any previous leader wrote.
func getFresh[T any, P objectPointer[T]](
	ctx context.Context, c *Client, key client.ObjectKey,
) (object P, fresh bool, err error) {
	if fresh, err = c.guard.settlePendingWrites(ctx, key); !fresh {
		return nil, false, err
	}
	object = new(T)
	if found, err := read(ctx, c.Cache, key, object); !found {
		return nil, true, err
	}
	fresh, err = c.checkPreviousLeader(ctx, object)
	return object, fresh, err
}

// requeueAt keeps a reconcile's priority only for one that follows at once. The queue never lowers that of a
// waiting item, so an object with a far deadline would stay urgent.
func requeueAt(at time.Time) reconcile.Result {
	switch delay := time.Until(at); {
	case at.IsZero():
		return reconcile.Result{}
	case delay <= 0:
		return reconcile.Result{RequeueAfter: time.Millisecond}
	default:
		return reconcile.Result{RequeueAfter: delay, Priority: new(0)}
	}
}
