// Package kube is how controllers reach the API server. It carries out planned writes, and holds a
// pass back until the cache shows the writes of the pass before.
package kube

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// maxEventNote is the API server's limit on an event's text.
const maxEventNote = 1024

// Client serves one controller. Each write names its owner: the object being reconciled.
type Client struct {
	// Cache reads from the operator's caches, which hold only its own objects, stripped.
	Cache client.Reader
	// Live reads from the API server.
	Live client.Reader

	writer   client.Client
	recorder events.EventRecorder
	guard    *guard
	retries  *retries
	repeats  *repeats
	altered  alteredPods
	slots    chan struct{}
	censuses sync.Map // From a namespace to its *census.
}

// NewClient returns a Client whose events come from "<name>-controller".
func NewClient(mgr manager.Manager, name string) *Client {
	return newClient(mgr.GetCache(), mgr.GetAPIReader(), mgr.GetClient(), mgr.GetEventRecorder(name+"-controller"))
}

func newClient(cached, live client.Reader, writer client.Client, recorder events.EventRecorder) *Client {
	return &Client{
		Cache: cached, Live: live, writer: writer, recorder: recorder,
		guard: newGuard(cached, live), retries: newRetries(), repeats: newRepeats(),
		slots: make(chan struct{}, maxInFlight),
	}
}

// Get returns an object from reader, or nil if it is not there. One that cannot be decoded gives an
// *UnreadableError.
func Get[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, namespace, name string) (P, error) {
	object := P(new(T))
	found, err := read(ctx, reader, client.ObjectKey{Namespace: namespace, Name: name}, object)
	if found {
		err = Readable(object)
	}
	if !found || err != nil {
		return nil, err
	}
	return object, nil
}

// Find is Get from the cache, and then from the API server. Use it for a child that is about to be
// created: the cache hides one that is someone else's, and a Service that KubeRay made.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c *Client, namespace, name string) (P, error) {
	object := P(new(T))
	found, err := c.FindInto(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object)
	if found {
		err = Readable(object)
	}
	if !found || err != nil {
		return nil, err
	}
	return object, nil
}

// FindInto is Find for a kind that is only known at run time.
func (c *Client) FindInto(ctx context.Context, key client.ObjectKey, object client.Object) (bool, error) {
	found, err := read(ctx, c.Cache, key, object)
	if found || (err != nil && !isNotCached(err)) {
		return found, err
	}
	return read(ctx, c.Live, key, object)
}

func read(ctx context.Context, reader client.Reader, key client.ObjectKey, object client.Object, opts ...client.GetOption) (bool, error) {
	switch err := reader.Get(ctx, key, object, opts...); {
	case apierrors.IsNotFound(err):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("read %s %s: %w", change.Kind(object), key.Name, err)
	}
	return true, nil
}

func isNotCached(err error) bool {
	_, ok := errors.AsType[*cache.ErrResourceNotCached](err)
	return ok
}

// Emit records events about owner. Call it once the status that they announce has been written.
func (c *Client) Emit(owner client.Object, announcements ...change.Event) {
	for _, event := range announcements {
		severity := corev1.EventTypeNormal
		if event.Warning {
			severity = corev1.EventTypeWarning
		}
		c.recorder.Eventf(owner, nil, severity, event.Reason, event.Action, "%s", raystatus.Clip(event.Note, maxEventNote))
	}
}
