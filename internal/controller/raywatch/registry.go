package raywatch

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// registry holds the watches of one kind, by owner.
type registry[W, A any] struct {
	watcher *Watcher
	waker   *waker
	query   *query[W, A]

	mu      sync.Mutex
	watches map[types.NamespacedName][]*watch[W, A]
}

func newRegistry[W, A any](watcher *Watcher, waker *waker, query *query[W, A]) *registry[W, A] {
	return &registry[W, A]{
		watcher: watcher,
		waker:   waker,
		query:   query,
		watches: map[types.NamespacedName][]*watch[W, A]{},
	}
}

// declare makes the owner's watches match its wants.
func (r *registry[W, A]) declare(owner types.NamespacedName, wants []W) {
	r.mu.Lock()
	defer r.mu.Unlock()
	previous := r.watches[owner]
	var current []*watch[W, A]
	for _, want := range wants {
		if find(current, r.query.key(want)) != nil {
			continue
		}
		w := find(previous, r.query.key(want))
		if w == nil {
			w = r.start(owner, want)
		}
		w.update(want)
		current = append(current, w)
	}
	for _, w := range previous {
		if !slices.Contains(current, w) {
			w.cancel()
		}
	}
	if current == nil {
		delete(r.watches, owner)
		return
	}
	r.watches[owner] = current
}

// declareOptional is declare for an owner with at most one watch, and none for nil.
func (r *registry[W, A]) declareOptional(owner types.NamespacedName, want *W) {
	if want == nil {
		r.declare(owner, nil)
		return
	}
	r.declare(owner, []W{*want})
}

func (r *registry[W, A]) start(owner types.NamespacedName, want W) *watch[W, A] {
	ctx, cancel := context.WithCancel(context.Background())
	w := &watch[W, A]{
		query:   r.query,
		key:     r.query.key(want),
		want:    want,
		cancel:  cancel,
		changed: make(chan struct{}, 1),
		wake:    func() { r.waker.wake(owner) },
	}
	go func() {
		select {
		case <-r.watcher.started:
		case <-ctx.Done():
			return
		}
		r.watcher.whileRunning(func(running context.Context) {
			defer context.AfterFunc(running, cancel)()
			w.run(ctx, r.query.newPoller(r.watcher))
		})
	}()
	return w
}

func (r *registry[W, A]) answer(owner types.NamespacedName, key watchKey) (answer A) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w := find(r.watches[owner], key); w != nil {
		_, answer = w.state()
	}
	return answer
}

func find[W, A any](watches []*watch[W, A], key watchKey) *watch[W, A] {
	for _, w := range watches {
		if w.key == key {
			return w
		}
	}
	return nil
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// waker holds a controller's queue. A controller starts its sources before its first reconcile,
// so the queue is there before any watch is.
type waker struct {
	queue atomic.Pointer[queue]
	// urgent puts an owner ahead of those that wait for other reasons.
	urgent bool
}

func (w *waker) attach(_ context.Context, q queue) error {
	w.queue.Store(&q)
	return nil
}

func (w *waker) wake(owner types.NamespacedName) {
	q, request := w.queue.Load(), reconcile.Request{NamespacedName: owner}
	if q == nil {
		return
	}
	if ordered, ok := (*q).(priorityqueue.PriorityQueue[reconcile.Request]); ok && w.urgent {
		ordered.AddWithOpts(priorityqueue.AddOpts{Priority: new(1)}, request)
		return
	}
	(*q).Add(request)
}
