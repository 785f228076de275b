package rayquery

import (
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// ActivityWant polls for what uses a cluster, until the watch is ended.
type ActivityWant struct {
	Cluster Cluster
	// Head names one run of Ray. With another, the watch starts afresh.
	Head string
	// Period is the time between polls, unless the watcher's own interval is longer.
	Period time.Duration
	// After is as in JobWant.
	After time.Time
}

// ActivityAnswer is what used a cluster at AnsweredAt.
type ActivityAnswer struct {
	Contact
	ray.Activity
	// ReceivedAt is when the last of that answer arrived.
	ReceivedAt time.Time
}
