package ops

import (
	"context"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// List returns all objects of a list's kind, which it reads in pages.
func (c *Client) List(
	ctx context.Context, blank client.ObjectList, options ...client.ListOption,
) ([]client.Object, error) {
	return ListAs[client.Object](ctx, c, blank, options...)
}

// ListAs is List for a caller that knows the type of the list's items.
func ListAs[T client.Object](
	ctx context.Context, c *Client, blank client.ObjectList, options ...client.ListOption,
) (objects []T, err error) {
	list, err := c.listAllPages(ctx, blank, options)
	if err != nil {
		return nil, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		objects = append(objects, item.(T))
		return nil
	})
	return objects, err
}

func (c *Client) listAllPages(
	ctx context.Context, blank client.ObjectList, options []client.ListOption,
) (runtime.Object, error) {
	list, _, err := pager.New(func(ctx context.Context, next metav1.ListOptions) (runtime.Object, error) {
		page := blank.DeepCopyObject().(client.ObjectList)
		paging := &client.ListOptions{Limit: next.Limit, Continue: next.Continue}
		return page, c.Kube.List(ctx, page, append(slices.Clip(options), paging)...)
	}).List(ctx, metav1.ListOptions{})
	return list, err
}

// ChangeFunc is told of an object that is new, changed or deleted.
type ChangeFunc func(object client.Object, deleted bool)

// Watch reports each object of a list's kind, then calls synced, and then reports each change. No two
// of these calls overlap. Unlike a bare informer, which would retry in silence, it returns the error
// when the API server refuses or cannot be reached.
func (c *Client) Watch(
	ctx context.Context, blank client.ObjectList, changed ChangeFunc, synced func(), options ...client.ListOption,
) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	source := &listWatch{client: c, blank: blank, options: options, ctx: ctx, stop: stop}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source,
		Handler:       eventHandler(changed),
	})
	// So a user who may list but not watch gets the whole list, and then the error.
	source.beforeWatch = sync.OnceFunc(func() {
		if cache.WaitFor(ctx, "", informer.HasSyncedChecker()) {
			synced()
		}
	})
	informer.RunWithContext(ctx)
	return context.Cause(ctx)
}

func eventHandler(changed ChangeFunc) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { changed(object.(client.Object), false) },
		// A new list gives an update for every name that is still there, also if its object is the same
		// as before, or is another one.
		UpdateFunc: func(oldObject, newObject any) {
			before, after := oldObject.(client.Object), newObject.(client.Object)
			if before.GetUID() != after.GetUID() {
				changed(before, true)
			}
			if before.GetResourceVersion() != after.GetResourceVersion() {
				changed(after, false)
			}
		},
		DeleteFunc: func(object any) {
			if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = missed.Obj
			}
			changed(object.(client.Object), true)
		},
	}
}

// listWatch is an informer's source that stops the informer when a request fails.
type listWatch struct {
	client      *Client
	blank       client.ObjectList
	options     []client.ListOption
	ctx         context.Context
	stop        context.CancelCauseFunc
	beforeWatch func()

	// watchedFrom is the resource version of the last watch since the last list.
	watchedFrom string
}

// List ignores the informer's options, which would allow a stale answer.
func (l *listWatch) List(metav1.ListOptions) (runtime.Object, error) {
	l.watchedFrom = ""
	list, err := l.client.listAllPages(l.ctx, l.blank, l.options)
	if err != nil {
		l.stop(err)
	}
	return list, err
}

func (l *listWatch) Watch(from metav1.ListOptions) (watch.Interface, error) {
	l.beforeWatch()
	// client-go turns a timeout into a stream with no events. A new list shows whether it was one.
	if from.ResourceVersion == l.watchedFrom {
		return nil, apierrors.NewResourceExpired("the last watch had no events")
	}
	l.watchedFrom = from.ResourceVersion
	options := append(slices.Clip(l.options), &client.ListOptions{Raw: &from})
	stream, err := l.client.Kube.Watch(l.ctx, l.blank, options...)
	if err != nil {
		l.stop(err)
	}
	return stream, err
}

// IsWatchListSemanticsUnSupported makes the informer begin with a list, which takes no right to watch.
func (*listWatch) IsWatchListSemanticsUnSupported() bool { return true }
