package live

import (
	"context"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/server/record"
	"github.com/remora-ray/remora/internal/shared/sleep"
	"github.com/remora-ray/remora/internal/user/console"
	"github.com/remora-ray/remora/internal/user/view"
)

// kindRetryInterval is how soon a kind that cannot be read, as its CRD is missing, is tried again.
const kindRetryInterval = 10 * time.Second

// Follow takes in the objects of the server's cache until the context ends. It does not wait. The reader has no cache.
func (l *Live) Follow(ctx context.Context, from record.Options, reader client.Reader) {
	blanks := map[view.Kind]client.Object{console.Pods: &corev1.Pod{}, console.Events: &corev1.Event{}}
	for _, kind := range view.Kinds {
		blanks[kind] = kind.New()
	}
	for kind, blank := range blanks {
		go func() {
			for pause := time.Duration(0); sleep.For(ctx, pause) == nil; pause = kindRetryInterval {
				err := l.follow(ctx, from, reader, blank)
				if l.settle(kind, problemWith(kind, err)); err == nil {
					return
				}
				if pause == 0 && ctx.Err() == nil {
					slog.Warn("The console cannot show a kind, and keeps trying", "kind", kind, "error", err)
				}
			}
		}()
	}
	// The cache has the events of ray.io, and a watch can select only one API.
	ofPools := fields.OneTermEqualSelector("involvedObject.apiVersion", v1alpha1.GroupVersion.String())
	for _, namespace := range l.scopes() {
		_, informer := toolscache.NewInformerWithOptions(toolscache.InformerOptions{
			ListerWatcher: toolscache.NewListWatchFromClient(from.Core.RESTClient(), "events", namespace, ofPools),
			ObjectType:    &corev1.Event{}, Handler: l.handler(), Transform: record.StripEvent,
		})
		go informer.RunWithContext(ctx)
	}
}

// follow returns once it has every object of a kind.
func (l *Live) follow(ctx context.Context, from record.Options, reader client.Reader, blank client.Object) error {
	// An informer that may not list would retry in silence, and the recorder would wait for it.
	if kind := view.RefOf(blank).Kind; kind == view.CronJob || kind == view.Pool {
		for _, namespace := range l.scopes() {
			list := &metav1.PartialObjectMetadataList{}
			list.SetGroupVersionKind(kind.GroupVersionKind())
			if err := reader.List(ctx, list, client.InNamespace(namespace), client.Limit(1)); err != nil {
				return err
			}
		}
	}
	informer, err := from.Cache.GetInformer(ctx, blank)
	if err != nil {
		return err
	}
	registration, err := informer.AddEventHandler(l.handler())
	if err == nil && !toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
		return ctx.Err()
	}
	return err
}

func (l *Live) scopes() []string {
	if len(l.namespaces) == 0 {
		return []string{metav1.NamespaceAll}
	}
	return l.namespaces
}

func (l *Live) handler() toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { l.change(nil, object.(client.Object)) },
		UpdateFunc: func(before, after any) { l.change(before.(client.Object), after.(client.Object)) },
		DeleteFunc: func(object any) {
			if missed, is := object.(toolscache.DeletedFinalStateUnknown); is {
				object = missed.Obj
			}
			l.change(object.(client.Object), nil)
		},
	}
}

// problemWith returns what any user may be told of an error, whose own words may name a namespace.
func problemWith(kind view.Kind, err error) error {
	switch {
	case err == nil:
		return nil
	case meta.IsNoMatchError(err):
		return view.Refuse("This Kubernetes cluster does not serve %ss. An administrator can add Remora's CRDs.", kind)
	default:
		return view.Refuse("The server cannot read %ss. Its log says why.", kind)
	}
}
