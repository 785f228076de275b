package console

import (
	"context"
	"sync"
	"time"

	"github.com/remora-ray/remora/internal/shared/sleep"
)

// debounceInterval gathers a burst of changes into one message.
const debounceInterval = 150 * time.Millisecond

// A Notifier wakes all who wait for a change. Its zero value is ready for use.
type Notifier struct {
	mu   sync.Mutex
	next chan struct{}
}

// Notify never blocks.
func (n *Notifier) Notify() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next != nil {
		close(n.next)
		n.next = nil
	}
}

// OnChange calls send at once, and again after each change, until it fails or the context ends.
func (n *Notifier) OnChange(ctx context.Context, send func() error) error {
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
