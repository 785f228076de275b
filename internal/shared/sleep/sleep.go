// Package sleep waits for a time that a context may cut short. It imports only the standard library,
// so that the submitter can share it.
package sleep

import (
	"context"
	"time"
)

// For returns nil once the time has passed, or the context's error if that ends first.
func For(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
