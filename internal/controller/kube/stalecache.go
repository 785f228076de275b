package kube

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

// patience is how long a write may be missing from the cache before the API server is asked about it.
const patience = 2 * time.Second

// guard remembers each owner's writes until the cache shows them. It never gives up on a write by
// timeout, which would let a slow watch cause a second head; it asks the API server instead.
type guard struct {
	cache, live client.Reader

	mu      sync.Mutex
	pending map[client.ObjectKey][]*pendingWrite
	// doubtful has the drawn names whose create got no reply, and had not landed when we looked.
	doubtful map[client.ObjectKey][]string
}

type pendingWrite struct {
	verb   change.Verb
	object client.Object // Kind and name only.
	uid    types.UID
	labels map[string]string
	// version is the resource version that the write made. It is empty if the reply was lost.
	version string
	unsure  bool
	// drawn tells that the name is a random one of ours.
	drawn bool
	askAt time.Time
}

func newGuard(cache, live client.Reader) *guard {
	return &guard{cache: cache, live: live, pending: map[client.ObjectKey][]*pendingWrite{}, doubtful: map[client.ObjectKey][]string{}}
}

// drawName completes an object's generated name. It prefers a doubtful one, so that a create that is
// still on its way cannot make a second object.
func (g *guard) drawName(ctx context.Context, owner client.ObjectKey, object client.Object) (doubtful bool) {
	object.SetName(object.GetGenerateName() + RandomSuffix())
	// Among some thousands of pods, two draw the same name.
	for g.isCached(ctx, object) {
		object.SetName(object.GetGenerateName() + RandomSuffix())
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	names := g.doubtful[owner]
	i := slices.IndexFunc(names, func(other string) bool {
		return len(other) == len(object.GetName()) && strings.HasPrefix(other, object.GetGenerateName())
	})
	if i < 0 {
		return false
	}
	object.SetName(names[i])
	g.doubtful[owner] = slices.Delete(names, i, i+1)
	return true
}

func (g *guard) isCached(ctx context.Context, object client.Object) bool {
	return g.cache.Get(ctx, client.ObjectKeyFromObject(object), Blank(object), client.UnsafeDisableDeepCopy) == nil
}

func (g *guard) doubt(owner client.ObjectKey, name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.doubtful[owner] = append(g.doubtful[owner], name)
}

// forget drops an owner that is gone.
func (g *guard) forget(owner client.ObjectKey) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.doubtful, owner)
}

// record notes a write that was sent, with the object as the reply left it.
func (g *guard) record(owner client.Object, sent change.Write, object client.Object, err error) {
	if change.Refused(err) || errors.Is(err, change.ErrMutated) {
		return
	}
	write := &pendingWrite{
		verb: sent.Verb, object: Blank(object), uid: object.GetUID(), labels: sent.Object.GetLabels(),
		unsure: err != nil, drawn: sent.Object.GetName() == "", askAt: time.Now().Add(patience),
	}
	if err == nil {
		write.version = object.GetResourceVersion()
	} else if sent.Verb != change.VerbCreate {
		write.askAt = time.Time{} // Only a create is harmful if it lands after we have looked.
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	key := client.ObjectKeyFromObject(owner)
	g.pending[key] = append(g.pending[key], write)
}

// caughtUp reports whether the cache shows all of owner's writes. Passes of one owner never
// overlap, so nothing is recorded for it meanwhile.
func (g *guard) caughtUp(ctx context.Context, owner client.ObjectKey) (caughtUp bool, err error) {
	g.mu.Lock()
	writes := g.pending[owner]
	g.mu.Unlock()

	for len(writes) > 0 {
		var settled bool
		if settled, err = g.settled(ctx, owner, writes[0]); !settled {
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

func (g *guard) settled(ctx context.Context, owner client.ObjectKey, write *pendingWrite) (bool, error) {
	key, cached := client.ObjectKeyFromObject(write.object), Blank(write.object)
	found, err := read(ctx, g.cache, key, cached, client.UnsafeDisableDeepCopy)
	switch {
	case isNotCached(err):
		return true, nil
	case err != nil:
		return false, err
	case write.shownBy(cached, found):
		return true, nil
	case time.Now().Before(write.askAt):
		return false, nil
	}

	live := Blank(write.object)
	exists, err := read(ctx, g.live, key, live)
	if err != nil {
		return false, err
	}
	write.askAt = time.Now().Add(patience)
	switch {
	case !exists:
		if write.unsure && write.drawn && !found {
			g.doubt(owner, key.Name)
		}
		return !found, nil
	case write.verb == change.VerbCreate && !keepsCacheLabels(live.GetLabels(), write.labels):
		return true, nil // Without its labels, the object will never enter the cache.
	case write.unsure:
		// Whatever became of the write, the cache is fresh once it has what the server has now.
		write.version, write.unsure = live.GetResourceVersion(), false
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
	case w.unsure:
		return w.verb == change.VerbCreate
	}
	order, err := resourceversion.CompareResourceVersion(cached.GetResourceVersion(), w.version)
	return err != nil || order >= 0
}

// keepsCacheLabels reports whether an object still has the labels by which caches select. Admission
// or a user may have changed them.
func keepsCacheLabels(labels, sent map[string]string) bool {
	for _, key := range []string{rayv1.LabelNodeType, rayv1.LabelCluster, rayv1.LabelCreatedBy, rayv1.LabelManaged} {
		if value, ok := sent[key]; ok && labels[key] != value {
			return false
		}
	}
	return true
}
