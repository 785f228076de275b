package console

import (
	"context"
	"maps"
	"math"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/shared/sleep"
	"github.com/remora-ray/remora/internal/user/ops"
)

const (
	// forbiddenRetryInterval is how long a narrower scope is watched before the forbidden one is tried again.
	forbiddenRetryInterval = time.Minute
	backoffResetInterval   = time.Minute
)

// watchBackoff spaces out the watches that fail, and the lists of a user who may not watch.
var watchBackoff = wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Cap: 8 * time.Second, Steps: math.MaxInt}

// A scope selects the objects to watch.
type scope = []client.ListOption

// A mirror keeps a snapshot current through outages.
type mirror struct {
	client  *ops.Client
	blank   client.ObjectList
	changed func()

	mu     sync.Mutex
	latest Snapshot
}

// startMirror watches the first of the scopes that the user may list, until the context ends.
func startMirror(
	ctx context.Context, c *ops.Client, changed func(), blank client.ObjectList, scopes ...scope,
) *mirror {
	m := &mirror{client: c, blank: blank, changed: changed}
	delay := watchBackoff.DelayWithReset(clock.RealClock{}, backoffResetInterval)
	go func() {
		for ctx.Err() == nil {
			m.watch(ctx, scopes, false)
			_ = sleep.For(ctx, delay())
		}
	}()
	return m
}

// watch returns when a request fails. If the first scope is forbidden, it goes on with the rest.
func (m *mirror) watch(ctx context.Context, scopes []scope, narrowed bool) {
	objects, listed := map[types.UID]client.Object{}, false // The Snapshot takes the map over once it is complete.
	changed := func(object client.Object, deleted bool) {
		m.update(func() {
			if deleted {
				delete(objects, object.GetUID())
				return
			}
			object.SetManagedFields(nil)
			objects[object.GetUID()] = object
		})
	}
	synced := func() {
		m.update(func() { m.latest, listed = Snapshot{Objects: objects, Loaded: true, narrowed: narrowed}, true })
	}
	err := m.client.Watch(ctx, m.blank, changed, synced, scopes[0]...)
	switch forbidden := apierrors.IsForbidden(err); {
	case ctx.Err() != nil:
	case forbidden && listed: // The user may list but not watch, so the retries poll.
	case forbidden && len(scopes) > 1:
		ctx, cancel := context.WithTimeout(ctx, forbiddenRetryInterval)
		defer cancel()
		m.watch(ctx, scopes[1:], true)
	case forbidden:
		m.update(func() { m.latest = Snapshot{Loaded: true, Err: err} })
	default:
		m.update(func() { m.latest.Loaded, m.latest.Err = true, err })
	}
}

func (m *mirror) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.changed()
}

// snapshot returns a copy of the latest.
func (m *mirror) snapshot() Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	latest := m.latest
	latest.Objects = maps.Clone(latest.Objects)
	return latest
}
