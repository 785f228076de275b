package raywatch

import (
	"time"
)

// backoff spaces out the repeats of a step that fails.
type backoff struct {
	delay time.Duration
	until time.Time
}

func (b *backoff) ready() bool { return !time.Now().Before(b.until) }

func (b *backoff) extend(first, limit time.Duration) {
	b.delay = min(max(2*b.delay, first), limit)
	b.until = time.Now().Add(b.delay)
}
