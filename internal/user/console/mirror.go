package console

import (
	"context"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/user/ops"
)

const (
	// A watch that fails is tried again after firstPause, and then ever more slowly.
	firstPause = 500 * time.Millisecond
	lastPause  = 8 * time.Second
	// secondLook is how soon a scope that was forbidden is tried again.
	secondLook = time.Minute
	// pace gathers a burst of changes into one message.
	pace = 150 * time.Millisecond
)

// A bell wakes all who wait for a change. Its zero value is ready for use.
type bell struct {
	mu   sync.Mutex
	next chan struct{}
}

func (b *bell) ring() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}

// onRing calls send at once, and again after each ring, until it fails or the context ends.
func (b *bell) onRing(ctx context.Context, send func() error) error {
	for {
		b.mu.Lock()
		if b.next == nil {
			b.next = make(chan struct{})
		}
		rung := b.next
		b.mu.Unlock()
		if err := send(); err != nil {
			return err
		}
		if !wait(ctx, time.After(pace)) || !wait(ctx, rung) {
			return ctx.Err()
		}
	}
}

func wait[T any](ctx context.Context, event <-chan T) (happened bool) {
	select {
	case <-ctx.Done():
		return false
	case <-event:
		return true
	}
}

// A snapshot is what a watch has shown. Its objects are never changed, only replaced.
type snapshot struct {
	objects map[types.UID]client.Object
	// loaded is false until there is a first list, or a problem.
	loaded bool
	// problem is why the objects are missing or stale.
	problem error
	// scope is the index of the scope that is watched.
	scope int
}

// A mirror keeps a snapshot current through outages.
type mirror struct {
	bell     *bell
	mu       sync.Mutex
	snapshot snapshot
}

// watch mirrors the first of the scopes that the user may list, until the context ends.
func watch(ctx context.Context, c *ops.Client, bell *bell, blank client.ObjectList, scopes ...[]client.ListOption) *mirror {
	m := &mirror{bell: bell}
	go func() {
		for pause := firstPause; ; pause = min(2*pause, lastPause) {
			began := time.Now()
			m.followFirst(ctx, c, blank, scopes)
			if time.Since(began) > time.Minute {
				pause = firstPause
			}
			if !wait(ctx, time.After(pause)) {
				return
			}
		}
	}()
	return m
}

func (m *mirror) followFirst(ctx context.Context, c *ops.Client, blank client.ObjectList, scopes [][]client.ListOption) {
	narrow, cancel := context.WithTimeout(ctx, secondLook)
	defer cancel()
	for scope, options := range scopes {
		listed, err := m.follow(ctx, c, blank, scope, options)
		switch forbidden := apierrors.IsForbidden(err); {
		case ctx.Err() != nil:
		case forbidden && listed: // The user may list but not watch, so the caller's loop polls.
		case forbidden && scope+1 < len(scopes):
			ctx = narrow
			continue
		case forbidden:
			m.change(func(v *snapshot) { *v = snapshot{loaded: true, problem: err} })
		default:
			m.change(func(v *snapshot) { v.loaded, v.problem = true, err })
		}
		return
	}
}

func (m *mirror) follow(ctx context.Context, c *ops.Client, blank client.ObjectList, scope int, options []client.ListOption) (listed bool, err error) {
	objects := map[types.UID]client.Object{} // The snapshot takes it over once it is whole.
	changed := func(object client.Object, deleted bool) {
		if !deleted { // A deleted one may be the very object that a stream is reading.
			object.SetManagedFields(nil)
		}
		m.change(func(*snapshot) {
			if objects[object.GetUID()] = object; deleted {
				delete(objects, object.GetUID())
			}
		})
	}
	synced := func() {
		listed = true
		m.change(func(v *snapshot) { *v = snapshot{objects: objects, loaded: true, scope: scope} })
	}
	err = c.Watch(ctx, blank, changed, synced, options...)
	return listed, err
}

func (m *mirror) change(apply func(*snapshot)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	apply(&m.snapshot)
	m.bell.ring()
}

// look returns the present snapshot. A nil mirror has an empty one.
func (m *mirror) look() snapshot {
	if m == nil {
		return snapshot{}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.snapshot
	now.objects = maps.Clone(now.objects)
	return now
}
