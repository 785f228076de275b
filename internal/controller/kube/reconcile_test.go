package kube

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/remora-ray/remora/internal/model/change"
)

func TestAFailingReconcileBacksOffButNotPastItsWakeUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, request := newFixture(t, interceptor.Funcs{}),
			reconcile.Request{NamespacedName: client.ObjectKeyFromObject(owner)}
		var wakeAt time.Time
		failure := errors.New("refused")
		reconciler := Reconciler(f.kube,
			func(context.Context, *corev1.ConfigMap) (time.Time, error) { return wakeAt, failure }, nil)
		delay := func() time.Duration {
			result, err := reconciler.Reconcile(t.Context(), request)
			if err != nil {
				return f.kube.retries.When(request)
			}
			return result.RequeueAfter
		}

		if first, second := delay(), delay(); first != minRetryDelay || second != 2*minRetryDelay {
			t.Errorf("waited %v and %v", first, second)
		}
		for range 20 {
			delay()
		}
		if got := delay(); got != maxRetryDelay {
			t.Errorf("waits %v at most", got)
		}
		if wakeAt = time.Now().Add(time.Second); delay() != time.Second {
			t.Error("slept through a deadline")
		}
		if wakeAt, failure = (time.Time{}), nil; delay() != 0 {
			t.Error("an object at rest has a timer")
		}
	})
}

func TestAnErrorOfTheServerStallsOnlyOnceItHasLasted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, interceptor.Funcs{
			Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error {
				return apierrors.NewInternalError(errors.New("failed calling webhook"))
			},
		})
		reconciler := Reconciler(f.kube, func(ctx context.Context, _ *corev1.ConfigMap) (time.Time, error) {
			return time.Time{}, f.kube.Do(ctx, owner, change.Create(newService()))
		}, nil)
		for start := time.Now(); time.Since(start) < 2*transientTimeout; time.Sleep(maxRetryDelay) {
			_, err := reconciler.Reconcile(t.Context(),
				reconcile.Request{NamespacedName: client.ObjectKeyFromObject(owner)})
			if err == nil || change.Lasting(err) != (time.Since(start) > transientTimeout) {
				t.Fatalf("after %v, lasting is %t: %v", time.Since(start), change.Lasting(err), err)
			}
		}
	})
}

func TestOnlyAReconcileThatFollowsAtOnceKeepsItsPriority(t *testing.T) {
	if next := requeueAt(time.Now()); next.Priority != nil || next.RequeueAfter <= 0 {
		t.Errorf("at once: %+v", next)
	}
	if next := requeueAt(time.Now().Add(time.Hour)); next.Priority == nil || *next.Priority != 0 {
		t.Errorf("at a deadline: %+v", next)
	}
}
