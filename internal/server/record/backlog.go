package record

import (
	"sync"
	"time"
)

const (
	// backlogTime is how long Ray takes to send what it has kept, at most.
	backlogTime = time.Minute
	// largeBacklog is what is sent of a node's full buffer, at least. The rest is of types that Ray leaves out.
	largeBacklog = 25_000
)

// backlog counts the events that come after a time in which none could be taken. A node keeps only its last
// ones meanwhile, and does not say whether it dropped any.
type backlog struct {
	mu    sync.Mutex
	until time.Time
	count int
}

func (b *backlog) begin() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.until, b.count = time.Now().Add(backlogTime), 0
}

// mayHaveOverflowed counts some events, and is true once for a backlog that is large.
func (b *backlog) mayHaveOverflowed(events int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.count += events
	if b.count < largeBacklog || time.Now().After(b.until) {
		return false
	}
	b.until = time.Time{}
	return true
}
