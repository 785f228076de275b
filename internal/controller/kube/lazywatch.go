package kube

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/remora-ray/remora/internal/model/change"
)

// lazyWatchTimeout bounds the wait for a new informer to sync.
const lazyWatchTimeout = 10 * time.Second

// LazyWatch watches a kind from the moment that some object needs it. Until then the operator spends
// nothing on the kind and needs no right to it, and its CRD may be missing.
type LazyWatch struct {
	Manager manager.Manager
	// Controller is the one to wake, as its builder's Build returns it.
	Controller controller.Controller
	Kind       client.Object
	Handler    handler.EventHandler
	Predicates []predicate.Predicate
	// Index, unless nil, is added to the cache under IndexName.
	Index     client.IndexerFunc
	IndexName string

	mu      sync.Mutex
	indexed bool
	started atomic.Bool
}

// Started reports whether the cache may be asked for the kind.
func (w *LazyWatch) Started() bool { return w.started.Load() }

// Start starts the watch unless it has started, and may be called again after a failure. namespace is
// that of the object in need. The error reads "watch Gateways: ...", and meta.IsNoMatchError holds for
// it if the kind's CRD is missing.
func (w *LazyWatch) Start(ctx context.Context, namespace string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.Started() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lazyWatchTimeout)
	defer cancel()
	if err := w.start(ctx, namespace); err != nil {
		return fmt.Errorf("watch %ss: %w", change.Kind(w.Kind), err)
	}
	w.started.Store(true)
	return nil
}

func (w *LazyWatch) start(ctx context.Context, namespace string) error {
	kind, err := w.Manager.GetClient().GroupVersionKindFor(w.Kind)
	if err != nil {
		return err
	}
	// Without the right to list, an informer would only time out, and not say why.
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind)
	if err := w.Manager.GetAPIReader().List(ctx, &list, client.InNamespace(namespace), client.Limit(1)); err != nil {
		return err
	}
	cache := w.Manager.GetCache()
	if _, err := cache.GetInformer(ctx, w.Kind); err != nil {
		return err
	}
	if w.Index != nil && !w.indexed {
		if err := cache.IndexField(ctx, w.Kind, w.IndexName, w.Index); err != nil {
			return err
		}
		w.indexed = true
	}
	return w.Controller.Watch(source.Kind(cache, w.Kind, w.Handler, w.Predicates...))
}
