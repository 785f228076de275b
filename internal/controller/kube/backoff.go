package kube

import (
	"errors"
	"hash/maphash"
	"maps"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/model/change"
)

const (
	// A write that comes again within loopInterval, more than freeRepeats times, is in a loop.
	loopInterval      = 2 * time.Second
	freeRepeats       = 3
	firstBackoffDelay = time.Second

	reasonNotTaken = "WriteNotTaken"
)

// errBackedOff is for a write that was not sent, as the same one was undone a moment ago.
var errBackedOff = errors.New("something keeps undoing it, so it is backed off")

// writeBackoff spaces out writes that succeed but do not last, because a webhook overrides them or another
// controller undoes them. Each such write causes a watch event, and so the same write again.
type writeBackoff struct {
	mu     sync.Mutex
	seed   maphash.Seed
	writes map[client.ObjectKey]map[target]*sentWrite
}

// target is what a write changes: a child, or a part of the owner itself.
type target struct {
	verb change.Verb
	name string
}

// sentWrite is the last write to a target.
type sentWrite struct {
	digest uint64
	sentAt time.Time
	// repeats is how many equal writes came before it in a row.
	repeats int
	// overridden says that its own reply did not show it.
	overridden bool
	// postponed says that a later write has had to wait for it.
	postponed bool
	// retryAt is when a write that the present reconcile postponed may be sent.
	retryAt time.Time
}

// backoffEnd doubles with each repeat, up to maxRetryDelay.
func (w *sentWrite) backoffEnd() time.Time {
	if w.repeats < freeRepeats {
		return w.sentAt
	}
	return w.sentAt.Add(min(firstBackoffDelay<<min(w.repeats-freeRepeats, 10), maxRetryDelay))
}

// expired reports whether the write has stood for so long that an equal one would be no repeat.
func (w *sentWrite) expired() bool {
	if w.postponed || w.overridden {
		return time.Since(w.backoffEnd()) > 2*maxRetryDelay
	}
	return time.Since(w.sentAt) > loopInterval
}

// postpone reports whether a write must wait, and if so notes when to retry it. A write with other
// content is a new decision, and waits at most firstBackoffDelay.
func (b *writeBackoff) postpone(owner client.ObjectKey, to target, content []byte) (postponed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	last := b.writes[owner][to]
	if last == nil {
		return false
	}
	end := last.backoffEnd()
	if last.digest != maphash.Bytes(b.seed, content) {
		if !last.overridden {
			return false
		}
		end = change.Earliest(end, last.sentAt.Add(firstBackoffDelay))
	}
	if postponed = time.Now().Before(end); postponed {
		last.postponed, last.retryAt = true, end
	}
	return postponed
}

// record notes a write that the API server accepted, and returns whether it is in a loop.
func (b *writeBackoff) record(owner client.ObjectKey, to target, content []byte, overridden bool) (looping bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	next := &sentWrite{digest: maphash.Bytes(b.seed, content), sentAt: time.Now(), overridden: overridden}
	last := b.writes[owner][to]
	if last != nil && !last.expired() && (last.digest == next.digest || last.overridden && overridden) {
		next.repeats = last.repeats + 1
	}
	if overridden {
		next.repeats = max(next.repeats, freeRepeats)
	}
	if b.writes[owner] == nil {
		b.writes[owner] = map[target]*sentWrite{}
	}
	b.writes[owner][to] = next
	return next.repeats >= freeRepeats
}

// endReconcile drops the expired writes, and returns when the first postponed one may be sent.
func (b *writeBackoff) endReconcile(owner client.ObjectKey) (retryAt time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	writes := b.writes[owner]
	maps.DeleteFunc(writes, func(_ target, last *sentWrite) bool {
		retryAt, last.retryAt = change.Earliest(retryAt, last.retryAt), time.Time{}
		return last.expired()
	})
	if len(writes) == 0 {
		delete(b.writes, owner)
	}
	return retryAt
}

// reset forgets the writes to one target.
func (b *writeBackoff) reset(owner client.ObjectKey, to target) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.writes[owner], to)
}

// forget drops an owner that is gone.
func (b *writeBackoff) forget(owner client.ObjectKey) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.writes, owner)
}

func (c *Client) warnOfLoop(owner client.Object, problem string) {
	const format = "%s; the operator will try again less often"
	c.Emit(owner, change.Warning(string(change.VerbUpdate), reasonNotTaken, format, problem))
}
