package raywatch

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/model/rayquery"
)

// minPollInterval bounds the rate of calls, however often a want changes.
const minPollInterval = 20 * time.Millisecond

// query describes one kind of watch, with wants of type W and answers of type A. To add a kind, write a
// query and its poller, as proxy.go does, and give the Watcher a registry for it.
type query[W, A any] struct {
	key func(W) watchKey
	// after returns the want's After: the moment from which a fresh poll is requested, or zero.
	after   func(W) time.Time
	contact func(A) rayquery.Contact
	// sameWant reports whether two wants need the same calls, whatever their After.
	sameWant func(a, b W) bool
	// sameAnswer reports whether a reconciler that knows one answer would learn nothing from the other.
	sameAnswer func(a, b A) bool
	newPoller  func(*Watcher) poller[W, A]
}

// watchKey tells one owner's watches of a kind apart. A want with another key starts a new watch.
type watchKey struct {
	uid types.UID
	id  string
}

// poller talks to Ray for one watch, from one goroutine.
type poller[W, A any] interface {
	// poll makes one try and returns the period of further ones, or 0 if none is needed.
	poll(ctx context.Context, w *watch[W, A]) time.Duration
	close()
}

// watch connects a reconciler with the goroutine that serves it.
type watch[W, A any] struct {
	query  *query[W, A]
	key    watchKey
	cancel context.CancelFunc
	// wake enqueues the owner.
	wake    func()
	changed chan struct{}

	mu     sync.Mutex
	want   W
	answer A
}

func (w *watch[W, A]) state() (W, A) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.want, w.answer
}

func (w *watch[W, A]) update(want W) {
	w.mu.Lock()
	defer w.mu.Unlock()
	after := w.query.after(want)
	newRequest := !after.IsZero() && !after.Equal(w.query.after(w.want))
	if newRequest && w.query.contact(w.answer).TriedSince(after) {
		// The try may have ended, silently, after the reconciler read its answer.
		w.wake()
	}
	if newRequest || !w.query.sameWant(want, w.want) {
		w.pollSoon()
	}
	w.want = want
}

func (w *watch[W, A]) pollSoon() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *watch[W, A]) publish(answer A) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.awaitsFreshPoll(w.answer) && !w.awaitsFreshPoll(answer) || !w.query.sameAnswer(answer, w.answer) {
		w.wake()
	}
	w.answer = answer
}

// awaitsFreshPoll reports whether an answer is older than the want's After. The lock must be held.
func (w *watch[W, A]) awaitsFreshPoll(answer A) bool {
	after := w.query.after(w.want)
	return !after.IsZero() && !w.query.contact(answer).TriedSince(after)
}

func (w *watch[W, A]) run(ctx context.Context, p poller[W, A]) {
	defer p.close()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		period := p.poll(ctx, w)
		earliest := time.Now().Add(minPollInterval)
		timer.Stop()
		if next := w.nextPoll(period); !next.IsZero() {
			timer.Reset(max(time.Until(next), minPollInterval))
		}
		select {
		case <-ctx.Done():
		case <-timer.C:
		case <-w.changed:
			time.Sleep(time.Until(earliest))
		}
	}
}

// nextPoll returns zero if no poll is due. Polls fall on multiples of their period: waking the
// process once for all watches takes far less CPU than waking it for each.
func (w *watch[W, A]) nextPoll(period time.Duration) (next time.Time) {
	if period > 0 {
		next = time.Now().Truncate(period).Add(period)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if after := w.query.after(w.want); w.awaitsFreshPoll(w.answer) && (next.IsZero() || after.Before(next)) {
		return after
	}
	return next
}
