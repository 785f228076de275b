package raywatch

import (
	"context"
	"time"

	"github.com/remora-ray/remora/internal/model/rayquery"
)

var activityQuery = query[rayquery.ActivityWant, rayquery.ActivityAnswer]{
	key:      func(w rayquery.ActivityWant) watchKey { return watchKey{w.Cluster.UID, w.Head} },
	after:    func(w rayquery.ActivityWant) time.Time { return w.After },
	contact:  func(a rayquery.ActivityAnswer) rayquery.Contact { return a.Contact },
	sameWant: func(a, b rayquery.ActivityWant) bool { return a.Cluster == b.Cluster && a.Period == b.Period },
	sameAnswer: func(a, b rayquery.ActivityAnswer) bool {
		return sameContact(a.Contact, b.Contact) && a.Activity == b.Activity
	},
	newPoller: func(w *Watcher) poller[rayquery.ActivityWant, rayquery.ActivityAnswer] {
		return &activityPoller{w.newDashboard()}
	},
}

type activityPoller struct{ dashboard }

func (p *activityPoller) poll(
	ctx context.Context, w *watch[rayquery.ActivityWant, rayquery.ActivityAnswer],
) time.Duration {
	want, answer := w.state()
	p.connect(want.Cluster)
	sent := time.Now()
	activity, err := p.client.Activity(ctx)
	if ctx.Err() != nil {
		return 0
	}
	if err == nil {
		answer.AnsweredAt, answer.ReceivedAt, answer.Activity = sent, time.Now(), activity
	}
	p.record(&answer.Contact, sent, err)
	w.publish(answer)
	return max(want.Period, p.options.Interval)
}
