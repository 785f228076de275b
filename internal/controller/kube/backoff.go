package kube

import (
	"hash/maphash"
	"maps"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/model/change"
)

const (
	// A write that comes again within loopInterval, more than freeRepeats times, is in a loop.
	loopInterval = 2 * time.Second
	freeRepeats  = 3
	firstHold    = time.Second
)

// repeats backs off writes that succeed but do not take, because a webhook overrides them or another
// controller undoes them. Each such write causes a watch event, and so the same write again.
type repeats struct {
	mu     sync.Mutex
	seed   maphash.Seed
	writes map[client.ObjectKey]map[target]*repeat
}

// target is what a write changes: an object, or a part of the owner itself.
type target struct {
	verb change.Verb
	name string
}

// repeat is the last write to a target.
type repeat struct {
	digest uint64
	sentAt time.Time
	// count is how many like writes came before it in a row.
	count int
	// overridden says that its own reply did not show it.
	overridden bool
	// held says that a like write has been held back since.
	held bool
	// dueAt is when a write that this pass held back may go.
	dueAt time.Time
}

func newRepeats() *repeats {
	return &repeats{seed: maphash.MakeSeed(), writes: map[client.ObjectKey]map[target]*repeat{}}
}

// holdEnd doubles with each repeat, up to lastRetry.
func (r *repeat) holdEnd() time.Time {
	if r.count < freeRepeats {
		return r.sentAt
	}
	return r.sentAt.Add(min(firstHold<<min(r.count-freeRepeats, 10), lastRetry))
}

// hold tells whether a write must wait, and notes that it was asked for. A write with other content
// is a new decision, and waits at most firstHold.
func (r *repeats) hold(owner client.ObjectKey, to target, content []byte) (held bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.writes[owner][to]
	if last == nil {
		return false
	}
	end := last.holdEnd()
	if last.digest != maphash.Bytes(r.seed, content) {
		if !last.overridden {
			return false
		}
		end = change.Earliest(end, last.sentAt.Add(firstHold))
	}
	if held = time.Now().Before(end); held {
		last.held, last.dueAt = true, end
	}
	return held
}

// note records a write that the API server accepted, and returns whether it is in a loop.
func (r *repeats) note(owner client.ObjectKey, to target, content []byte, overridden bool) (looping bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := &repeat{digest: maphash.Bytes(r.seed, content), sentAt: time.Now(), overridden: overridden}
	last := r.writes[owner][to]
	if last != nil && !last.over() && (last.digest == next.digest || last.overridden && overridden) {
		next.count = last.count + 1
	}
	if overridden {
		next.count = max(next.count, freeRepeats)
	}
	if r.writes[owner] == nil {
		r.writes[owner] = map[target]*repeat{}
	}
	r.writes[owner][to] = next
	return next.count >= freeRepeats
}

// over reports whether the write has stood for long enough to count as taken.
func (r *repeat) over() bool {
	if r.held || r.overridden {
		return time.Since(r.holdEnd()) > 2*lastRetry
	}
	return time.Since(r.sentAt) > loopInterval
}

// endPass drops the writes that took, and returns when the first that the pass held back may go.
func (r *repeats) endPass(owner client.ObjectKey) (dueAt time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	writes := r.writes[owner]
	maps.DeleteFunc(writes, func(_ target, last *repeat) bool {
		dueAt, last.dueAt = change.Earliest(dueAt, last.dueAt), time.Time{}
		return last.over()
	})
	if len(writes) == 0 {
		delete(r.writes, owner)
	}
	return dueAt
}

// clear forgets the writes to one target.
func (r *repeats) clear(owner client.ObjectKey, to target) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.writes[owner], to)
}

// forget drops an owner that is gone.
func (r *repeats) forget(owner client.ObjectKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.writes, owner)
}
