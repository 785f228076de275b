package rayquery

import (
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// ActivityWant asks what uses a cluster, until it is forgotten.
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

func (w ActivityWant) Subject() Subject { return Subject{w.Cluster.UID, w.Head} }

func (w ActivityWant) FreshAfter() time.Time { return w.After }

func (w ActivityWant) Same(other ActivityWant) bool {
	return w.Cluster == other.Cluster && w.Period == other.Period
}

func (a ActivityAnswer) Same(other ActivityAnswer) bool {
	return a.Contact.Same(other.Contact) && a.Activity == other.Activity
}
