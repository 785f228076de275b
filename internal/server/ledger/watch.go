package ledger

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/server/record"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

// sighting is an event whose tenant has yet to be found.
type sighting struct {
	event
	namespace       string
	created, seenAt time.Time
}

// Watch counts until ctx ends. It needs no store.
func (l *Ledger) Watch(ctx context.Context, informers cache.Informers) {
	var synced []toolscache.InformerSynced
	for _, kind := range []client.Object{&corev1.Pod{}, &rayv1.RayCluster{}, &rayv1.RayJob{}, &rayv1.RayService{}} {
		synced = append(synced, l.subscribe(ctx, informers, kind, nil))
	}
	// A cluster that came from KubeRay may lack these two CRDs.
	for _, kind := range []client.Object{&rayv1.RayCronJob{}, &v1alpha1.RayClusterPool{}} {
		later := make(chan struct{})
		found := make(chan toolscache.InformerSynced, 1)
		go func() { found <- l.subscribe(ctx, informers, kind, later) }()
		select {
		case hasSynced := <-found:
			synced = append(synced, hasSynced)
		case <-later:
		}
	}
	if toolscache.WaitForCacheSync(ctx.Done(), synced...) {
		l.follow(ctx)
	}
}

// subscribe tries until it succeeds. It closes missing, if that is not nil, once it finds no CRD.
func (l *Ledger) subscribe(
	ctx context.Context, informers cache.Informers, kind client.Object, missing chan struct{},
) toolscache.InformerSynced {
	for pause := time.Duration(0); sleep.For(ctx, pause) == nil; pause = min(2*pause+tick, time.Minute) {
		informer, err := informers.GetInformer(ctx, kind, cache.BlockUntilSynced(false))
		if err == nil {
			var registration toolscache.ResourceEventHandlerRegistration
			if registration, err = informer.AddEventHandler(l.handler()); err == nil {
				return registration.HasSynced
			}
		}
		if pause == 0 {
			slog.Warn("Cannot watch for usage yet", "error", err)
		}
		if missing != nil && meta.IsNoMatchError(err) {
			close(missing)
			missing = nil
		}
	}
	return func() bool { return false }
}

func (l *Ledger) handler() toolscache.ResourceEventHandler {
	added := func(added any) {
		object := added.(client.Object)
		e := eventOf(object)
		if e.object != nil {
			e.creator = l.witness.creatorOf(creation{e.object.Kind, object.GetNamespace(), e.object.Name, e.uid})
		}
		l.post(object, e)
	}
	deleted := func(last any) {
		if missed, is := last.(toolscache.DeletedFinalStateUnknown); is {
			last = missed.Obj
		}
		e := eventOf(last.(client.Object))
		e.deleted = true
		l.post(last.(client.Object), e)
	}
	return toolscache.ResourceEventHandlerFuncs{AddFunc: added, DeleteFunc: deleted, UpdateFunc: func(old, now any) {
		if was, is := eventOf(old.(client.Object)), eventOf(now.(client.Object)); was.uid != is.uid {
			deleted(old)
			added(now)
		} else if !reflect.DeepEqual(was, is) {
			l.post(now.(client.Object), is)
		}
	}}
}

func eventOf(object client.Object) event {
	if pod, isPod := object.(*corev1.Pod); isPod {
		return event{uid: pod.UID, pod: new(factsOfPod(pod))}
	}
	return event{uid: object.GetUID(), object: new(factsOfObject(object))}
}

func (l *Ledger) post(object client.Object, e event) {
	l.inboxMu.Lock()
	defer l.inboxMu.Unlock()
	now := time.Now()
	e.at, e.initial = now.Unix(), l.start == 0
	l.inbox = append(l.inbox, sighting{e, object.GetNamespace(), object.GetCreationTimestamp().Time, now})
}

// follow is called once all that exists has been posted.
func (l *Ledger) follow(ctx context.Context) {
	l.inboxMu.Lock()
	l.start = time.Now().Unix()
	l.inboxMu.Unlock()
	for l.deliver(ctx); sleep.For(ctx, tick) == nil; {
		l.deliver(ctx)
	}
}

// deliver hands events to their books. A namespace that cannot be read keeps its own waiting, in order.
func (l *Ledger) deliver(ctx context.Context) {
	l.inboxMu.Lock()
	now, inbox := time.Now().Unix(), l.inbox
	l.inbox = nil
	l.inboxMu.Unlock()

	heldUp := map[string][]sighting{}
	for _, s := range append(slices.Concat(slices.Collect(maps.Values(l.heldUp))...), inbox...) {
		if len(heldUp[s.namespace]) == 0 {
			err := l.deliverOne(ctx, s)
			if err == nil || errors.Is(err, record.ErrNamespaceGone) {
				continue
			}
			if len(l.heldUp[s.namespace]) == 0 && ctx.Err() == nil {
				slog.Error("Cannot count a namespace's usage yet", "namespace", s.namespace, "error", err)
			}
		}
		heldUp[s.namespace] = append(heldUp[s.namespace], s)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.delivered, l.heldUp = now, heldUp
}

func (l *Ledger) deliverOne(ctx context.Context, s sighting) (err error) {
	tenant, known := l.tenantOf[s.uid]
	if !known {
		object := &metav1.ObjectMeta{Namespace: s.namespace, CreationTimestamp: metav1.NewTime(s.created)}
		if tenant, err = l.tenants.Of(ctx, object, s.seenAt); err != nil {
			return err
		}
	}
	if l.tenantOf[s.uid] = tenant; s.deleted {
		delete(l.tenantOf, s.uid)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bookOf(tenant).take(s.event)
	return nil
}
