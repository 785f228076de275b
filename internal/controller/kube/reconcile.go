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
	"github.com/remora-ray/remora/internal/shared/quarantine"
)

const (
	lastRecheck = time.Second
	passTimeout = 2 * time.Minute
)

var staleSkips = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "remora_stale_cache_skips_total",
	Help: "Passes put off because the cache did not yet show the operator's own writes.",
}, []string{"kind"})

// ControllerOptions returns the settings for the controller that uses c.
func (c *Client) ControllerOptions() controller.Options {
	return controller.Options{RateLimiter: c.retries, ReconciliationTimeout: passTimeout}
}

// ReconcileFunc reconciles one object, of which it gets its own copy. It returns when to run again although
// nothing has changed, or the zero time for never.
type ReconcileFunc[P client.Object] func(ctx context.Context, object P) (wakeAt time.Time, err error)

// Reconciler runs pass on a cache that shows all earlier writes made through c for that object.
// forget, unless nil, is told of an object that no longer exists. A pass that fails on outdated
// data, or because its namespace is going, is repeated quietly. One that fails otherwise backs off,
// but never past its wake-up.
func Reconciler[T any, P interface {
	*T
	client.Object
}](c *Client, pass ReconcileFunc[P], forget func(client.ObjectKey)) reconcile.Reconciler {
	pass = withSettingsKept(c, pass)
	skips := staleSkips.WithLabelValues(change.Kind(P(new(T))))
	statusesNotStored.WithLabelValues(crdName(P(new(T)))) // An alert on a rate needs the first zero.
	rechecks := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, lastRecheck)

	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		object, fresh, err := getFresh[T, P](ctx, c, request.NamespacedName)
		if err != nil {
			c.retries.next(request, time.Time{})
			return reconcile.Result{}, err
		} else if !fresh {
			skips.Inc()
			return reconcile.Result{RequeueAfter: rechecks.When(request)}, nil
		}
		rechecks.Forget(request)
		if object == nil {
			c.forget(request)
			if forget != nil {
				forget(request.NamespacedName)
			}
			return reconcile.Result{}, nil
		}

		var wakeAt time.Time
		if quarantine.Problem(object) != "" {
			err = c.passUnreadable(ctx, object)
		} else {
			wakeAt, err = pass(ctx, object)
		}
		wakeAt = change.Earliest(wakeAt, c.repeats.endPass(request.NamespacedName))
		if err == nil {
			c.retries.reset(request)
			return wake(wakeAt), nil
		}
		delay := c.retries.next(request, wakeAt)
		if IsStale(err) || errors.Is(err, errHeld) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return reconcile.Result{RequeueAfter: delay}, nil
		}
		return reconcile.Result{}, err
	})
}

// forget drops all that is kept about an object that no longer exists.
func (c *Client) forget(request reconcile.Request) {
	c.retries.reset(request)
	c.guard.forget(request.NamespacedName)
	c.repeats.forget(request.NamespacedName)
	c.altered.forget(request.NamespacedName)
	c.leaveCensus(request.NamespacedName)
}

// getFresh is Get from the cache, once that shows what this and any earlier leader wrote.
func getFresh[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c *Client, key client.ObjectKey) (object P, fresh bool, err error) {
	if fresh, err = c.guard.caughtUp(ctx, key); !fresh {
		return nil, false, err
	}
	object = new(T)
	if found, err := read(ctx, c.Cache, key, object); !found {
		return nil, true, err
	}
	fresh, err = c.inherited(ctx, object)
	return object, fresh, err
}

// wake keeps a pass's priority only for one that follows at once. The queue never lowers that of a
// waiting item, so an object with a far deadline would stay urgent.
func wake(at time.Time) reconcile.Result {
	switch delay := time.Until(at); {
	case at.IsZero():
		return reconcile.Result{}
	case delay <= 0:
		return reconcile.Result{RequeueAfter: time.Millisecond}
	default:
		return reconcile.Result{RequeueAfter: delay, Priority: new(0)}
	}
}
