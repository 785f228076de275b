package kube

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// A delay is several times what a reconcile costs, even when the pods outgrow the CPU's cache.
const (
	minPacerDelay    = 50 * time.Millisecond
	pacerDelayPerPod = 150 * time.Microsecond
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Pacer gathers the events of an owner's workers into one reconcile. A reconcile reads every pod, so one
// for each event would cost the square of their number. The zero value is ready.
type Pacer struct {
	pods sync.Map // From an owner's key to its number of pods.
}

// SetPodCount tells how many pods a reconcile has read.
func (p *Pacer) SetPodCount(owner client.ObjectKey, pods int) { p.pods.Store(owner, pods) }

// Forget drops an owner that is gone.
func (p *Pacer) Forget(owner client.ObjectKey) { p.pods.Delete(owner) }

// Handler wakes a pod's owners: at once for a head, and after a delay for a worker.
func (p *Pacer) Handler(owners handler.MapFunc) handler.EventHandler {
	wake := func(ctx context.Context, q queue, pods ...client.Object) {
		for _, pod := range pods {
			for _, owner := range owners(ctx, pod) {
				if pod.GetLabels()[rayv1.LabelNodeType] == rayv1.NodeTypeWorker {
					q.AddAfter(owner, p.delay(owner.NamespacedName))
				} else {
					q.AddAfter(owner, 0)
				}
			}
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { wake(ctx, q, e.Object) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) { wake(ctx, q, e.ObjectOld, e.ObjectNew) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { wake(ctx, q, e.Object) },
	}
}

// DebounceUpdates wakes an owner after the same delay for its own updates that match, such as a status
// write that only counts workers. It ignores the others.
func (p *Pacer) DebounceUpdates(matches func(event.UpdateEvent) bool) handler.EventHandler {
	return handler.Funcs{UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
		if owner := client.ObjectKeyFromObject(e.ObjectNew); matches(e) {
			q.AddAfter(reconcile.Request{NamespacedName: owner}, p.delay(owner))
		}
	}}
}

func (p *Pacer) delay(owner client.ObjectKey) time.Duration {
	stored, _ := p.pods.Load(owner)
	pods, _ := stored.(int)
	return minPacerDelay + time.Duration(pods)*pacerDelayPerPod
}
