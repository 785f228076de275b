package raywatch

import (
	"context"
	"sync"
	"time"

	"github.com/remora-ray/remora/internal/model/rayquery"
)

// minPause bounds the rate of calls, however often a want changes.
const minPause = 20 * time.Millisecond

// wanted is what a reconciler asks for.
type wanted[W any] interface {
	Subject() rayquery.Subject
	FreshAfter() time.Time
	// Same reports whether the other want asks for the same work, whatever its After.
	Same(other W) bool
}

// answered is what a reconciler reads.
type answered[A any] interface {
	LastContact() rayquery.Contact
	// Same reports whether a reconciler would learn nothing from the other answer.
	Same(other A) bool
}

// poller talks to Ray for one watch, from one goroutine.
type poller[W wanted[W], A answered[A]] interface {
	// poll makes one try and returns the period of further ones, or 0 if none is needed.
	poll(ctx context.Context, w *watch[W, A]) time.Duration
	close()
}

// watch connects a reconciler with the goroutine that serves it.
type watch[W wanted[W], A answered[A]] struct {
	subject rayquery.Subject
	cancel  context.CancelFunc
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
	newDemand := !want.FreshAfter().IsZero() && !want.FreshAfter().Equal(w.want.FreshAfter())
	if newDemand && w.answer.LastContact().TriedSince(want.FreshAfter()) {
		// The try may have ended, silently, after the reconciler read its answer.
		w.wake()
	}
	if newDemand || !want.Same(w.want) {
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
	demandMet := w.demanding() && answer.LastContact().TriedSince(w.want.FreshAfter())
	if demandMet || !answer.Same(w.answer) {
		w.wake()
	}
	w.answer = answer
}

// demanding reports whether a try is owed for the want's After. The lock must be held.
func (w *watch[W, A]) demanding() bool {
	return !w.want.FreshAfter().IsZero() && !w.answer.LastContact().TriedSince(w.want.FreshAfter())
}

func (w *watch[W, A]) run(ctx context.Context, p poller[W, A]) {
	defer p.close()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		period := p.poll(ctx, w)
		earliest := time.Now().Add(minPause)
		timer.Stop()
		if next := w.nextPoll(period); !next.IsZero() {
			timer.Reset(max(time.Until(next), minPause))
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
	if w.demanding() && (next.IsZero() || w.want.FreshAfter().Before(next)) {
		return w.want.FreshAfter()
	}
	return next
}
