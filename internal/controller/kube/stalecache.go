package kube

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/model/change"
)

// lookupDelay is how long a write may be missing from the cache before the API server is asked about it.
const lookupDelay = 2 * time.Second

// staleCacheGuard remembers each owner's writes until the cache shows them. It never gives up on a write
// by timeout, which would let a slow watch cause a second head; it asks the API server instead.
type staleCacheGuard struct {
	cache, live client.Reader

	mu      sync.Mutex
	pending map[client.ObjectKey][]*pendingWrite
	// unconfirmedNames are generated names whose create got no reply and was not found. The retry reuses
	// them, so that a late create gives AlreadyExists and not a second pod.
	unconfirmedNames map[client.ObjectKey][]string
}

// pendingWrite is a write that the cache has yet to show.
type pendingWrite struct {
	verb   change.Verb
	object client.Object // Kind and name only.
	uid    types.UID
	// version is the resource version that the write made. It is empty while noReply is set.
	version       string
	noReply       bool
	generatedName bool
	lookupAt      time.Time
}

func newStaleCacheGuard(cache, live client.Reader) *staleCacheGuard {
	return &staleCacheGuard{
		cache:            cache,
		live:             live,
		pending:          map[client.ObjectKey][]*pendingWrite{},
		unconfirmedNames: map[client.ObjectKey][]string{},
	}
}

// generateName names an object that has a generateName, and reports whether it reused an unconfirmed name.
func (g *staleCacheGuard) generateName(ctx context.Context, owner client.ObjectKey, object client.Object) bool {
	// Among some thousands of pods, two get the same suffix.
	for object.GetName() == "" || g.isCached(ctx, object) {
		object.SetName(object.GetGenerateName() + RandomSuffix())
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	names := g.unconfirmedNames[owner]
	i := slices.IndexFunc(names, func(other string) bool {
		return len(other) == len(object.GetName()) && strings.HasPrefix(other, object.GetGenerateName())
	})
	if i < 0 {
		return false
	}
	object.SetName(names[i])
	g.unconfirmedNames[owner] = slices.Delete(names, i, i+1)
	return true
}

func (g *staleCacheGuard) isCached(ctx context.Context, object client.Object) bool {
	return g.cache.Get(ctx, client.ObjectKeyFromObject(object), Blank(object), client.UnsafeDisableDeepCopy) == nil
}

func (g *staleCacheGuard) addUnconfirmedName(owner client.ObjectKey, name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.unconfirmedNames[owner] = append(g.unconfirmedNames[owner], name)
}

// forget drops an owner that is gone.
func (g *staleCacheGuard) forget(owner client.ObjectKey) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.unconfirmedNames, owner)
}

// record notes a write that was sent, with the object as the reply left it.
func (g *staleCacheGuard) record(owner client.Object, sent change.Write, object client.Object, err error) {
	if change.Refused(err) || errors.Is(err, change.ErrMutated) {
		return
	}
	write := &pendingWrite{
		verb:          sent.Verb,
		object:        Blank(object),
		uid:           object.GetUID(),
		noReply:       err != nil,
		generatedName: sent.Object.GetName() == "",
		lookupAt:      time.Now().Add(lookupDelay),
	}
	if err == nil {
		write.version = object.GetResourceVersion()
	} else if sent.Verb != change.VerbCreate {
		write.lookupAt = time.Time{} // Only a create is harmful if it lands after we have looked.
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	key := client.ObjectKeyFromObject(owner)
	g.pending[key] = append(g.pending[key], write)
}

// settlePendingWrites forgets those of owner's writes that the cache shows, and reports whether that was all.
// Reconciles of one owner never overlap, so nothing is recorded for it meanwhile.
func (g *staleCacheGuard) settlePendingWrites(ctx context.Context, owner client.ObjectKey) (all bool, err error) {
	g.mu.Lock()
	writes := g.pending[owner]
	g.mu.Unlock()

	for len(writes) > 0 {
		var done bool
		if done, err = g.checkWrite(ctx, owner, writes[0]); !done {
			break
		}
		writes = writes[1:]
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if len(writes) == 0 {
		delete(g.pending, owner)
		return true, nil
	}
	g.pending[owner] = writes
	return false, err
}

// checkWrite reports whether a write need no longer be waited for. It looks up one that is late.
func (g *staleCacheGuard) checkWrite(ctx context.Context, owner client.ObjectKey, write *pendingWrite) (bool, error) {
	key, cached := client.ObjectKeyFromObject(write.object), Blank(write.object)
	found, err := read(ctx, g.cache, key, cached, client.UnsafeDisableDeepCopy)
	switch {
	case isNotCached(err):
		return true, nil
	case err != nil:
		return false, err
	case write.shownBy(cached, found):
		return true, nil
	case time.Now().Before(write.lookupAt):
		return false, nil
	}

	live := Blank(write.object)
	exists, err := read(ctx, g.live, key, live)
	if err != nil {
		return false, err
	}
	write.lookupAt = time.Now().Add(lookupDelay)
	switch {
	case !exists:
		if write.noReply && write.generatedName && !found {
			g.addUnconfirmedName(owner, key.Name)
		}
		return !found, nil
	case write.verb == change.VerbCreate && !CacheSelector(live).Matches(labels.Set(live.GetLabels())):
		return true, nil // Admission or a user has removed a label, so it will never enter the cache.
	case write.noReply:
		// Whatever became of the write, the cache is fresh once it has what the server has now.
		write.version, write.noReply = live.GetResourceVersion(), false
		if write.verb == change.VerbDelete {
			write.verb = change.VerbUpdate
		}
	}
	return write.shownBy(cached, found), nil
}

func (w *pendingWrite) shownBy(cached client.Object, found bool) bool {
	switch {
	case !found:
		return w.verb != change.VerbCreate
	case w.verb == change.VerbDelete:
		return cached.GetUID() != w.uid || cached.GetDeletionTimestamp() != nil
	case w.noReply:
		return w.verb == change.VerbCreate
	}
	order, err := resourceversion.CompareResourceVersion(cached.GetResourceVersion(), w.version)
	return err != nil || order >= 0
}
