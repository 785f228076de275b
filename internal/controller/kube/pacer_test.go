package kube

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// reconcilesInAMinute counts the reconciles that a real queue makes of an event every 10 ms.
func reconcilesInAMinute(t *testing.T, pods int, send func(*Pacer, queue)) (reconciles int) {
	synctest.Test(t, func(*testing.T) {
		var pacer Pacer
		pacer.SetPodCount(client.ObjectKeyFromObject(owner), pods)
		q := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
		defer q.ShutDown()
		for range 6000 {
			send(&pacer, q)
			if synctest.Wait(); q.Len() > 0 {
				request, _ := q.Get()
				q.Done(request)
				reconciles++
			}
			time.Sleep(10 * time.Millisecond)
		}
	})
	return reconciles
}

func podEvent(t *testing.T, nodeType string) func(*Pacer, queue) {
	pod := &corev1.Pod{}
	pod.Labels = map[string]string{rayv1.LabelNodeType: nodeType}
	owners := func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(owner)}}
	}
	return func(pacer *Pacer, q queue) {
		pacer.Handler(owners).Delete(t.Context(), event.DeleteEvent{Object: pod}, q)
	}
}

func TestBusyWorkersCostNoMoreInALargeClusterAndAreStillSeenSoon(t *testing.T) {
	for pods, longestWait := range map[int]time.Duration{
		10: 100 * time.Millisecond, 1000: time.Second, 20_000: 5 * time.Second,
	} {
		reconciles := reconcilesInAMinute(t, pods, podEvent(t, rayv1.NodeTypeWorker))
		if podsRead := reconciles * pods; podsRead > 500_000 || reconciles < int(time.Minute/longestWait) {
			t.Errorf("%d pods: %d reconciles in a minute, which read %d pods", pods, reconciles, podsRead)
		}
	}
}

func TestAHeadsEventNeverWaits(t *testing.T) {
	if reconciles := reconcilesInAMinute(t, 20_000, podEvent(t, rayv1.NodeTypeHead)); reconciles != 6000 {
		t.Errorf("%d of 6000 events were reconciled at once", reconciles)
	}
}

func TestAnOwnersMatchingUpdatesArePacedLikeItsWorkersEvents(t *testing.T) {
	paced := reconcilesInAMinute(t, 20_000, podEvent(t, rayv1.NodeTypeWorker))
	for matches, want := range map[bool]int{true: paced, false: 0} {
		got := reconcilesInAMinute(t, 20_000, func(pacer *Pacer, q queue) {
			handler := pacer.DebounceUpdates(func(event.UpdateEvent) bool { return matches })
			handler.Update(t.Context(), event.UpdateEvent{ObjectOld: owner, ObjectNew: owner}, q)
		})
		if got != want {
			t.Errorf("updates that match (%t) caused %d reconciles, want %d", matches, got, want)
		}
	}
}
