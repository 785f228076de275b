package console

import (
	"context"
	"sync"
	"time"

	"github.com/remora-ray/remora/internal/shared/sleep"
)

// debounceInterval gathers a burst of changes into one message.
const debounceInterval = 150 * time.Millisecond

// A notifier wakes all who wait for a change. Its zero value is ready for use.
type notifier struct {
	mu   sync.Mutex
	next chan struct{}
}

func (n *notifier) notify() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next != nil {
		close(n.next)
		n.next = nil
	}
}

// onChange calls send at once, and again after each change, until it fails or the context ends.
func (n *notifier) onChange(ctx context.Context, send func() error) error {
	for {
		n.mu.Lock()
		if n.next == nil {
			n.next = make(chan struct{})
		}
		changed := n.next
		n.mu.Unlock()
		if err := send(); err != nil {
			return err
		}
		if err := sleep.For(ctx, debounceInterval); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		}
	}
}
