package raywatch

import (
	"context"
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

// ActivityAnswer is what used a cluster at AskedAt.
type ActivityAnswer struct {
	Contact
	ray.Activity
	// HeardAt is when the last of that answer arrived.
	HeardAt time.Time
}

func (w ActivityWant) subject() subject { return subject{w.Cluster.UID, w.Head} }
func (w ActivityWant) after() time.Time { return w.After }

func (w ActivityWant) same(other ActivityWant) bool {
	return w.Cluster == other.Cluster && w.Period == other.Period
}

func (a ActivityAnswer) same(other ActivityAnswer) bool {
	return a.Contact.same(other.Contact) && a.Activity == other.Activity
}

type activityPoller struct{ dashboard }

func (p *activityPoller) poll(ctx context.Context, w *watch[ActivityWant, ActivityAnswer]) time.Duration {
	want, answer := w.state()
	p.connect(want.Cluster)
	sent := time.Now()
	activity, err := p.client.Activity(ctx)
	if ctx.Err() != nil {
		return 0
	}
	if err == nil {
		answer.AskedAt, answer.HeardAt, answer.Activity = sent, time.Now(), activity
	}
	p.record(&answer.Contact, sent, err)
	w.publish(answer)
	return max(want.Period, p.options.Interval)
}
