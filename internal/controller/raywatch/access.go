package raywatch

import (
	"context"
	"time"

	"github.com/remora-ray/remora/internal/model/rayquery"
)

// accessGracePeriod is how long a head may fail to answer before that is reported. Its Service takes a
// moment to lead to a pod that has just become ready.
const accessGracePeriod = 10 * time.Second

var accessQuery = query[rayquery.AccessWant, rayquery.AccessAnswer]{
	key:      func(w rayquery.AccessWant) watchKey { return watchKey{w.Cluster.UID, w.Head} },
	after:    func(rayquery.AccessWant) time.Time { return time.Time{} },
	contact:  func(a rayquery.AccessAnswer) rayquery.Contact { return a.Contact },
	sameWant: func(a, b rayquery.AccessWant) bool { return a == b },
	sameAnswer: func(a, b rayquery.AccessAnswer) bool {
		return a.Failing() == b.Failing() && a.Access == b.Access
	},
	newPoller: func(w *Watcher) poller[rayquery.AccessWant, rayquery.AccessAnswer] {
		return &accessPoller{dashboard: w.newDashboard()}
	},
}

type accessPoller struct {
	dashboard
	contact rayquery.Contact
	retries backoff
}

func (p *accessPoller) poll(ctx context.Context, w *watch[rayquery.AccessWant, rayquery.AccessAnswer]) time.Duration {
	want, _ := w.state()
	p.connect(want.Cluster)
	sent := time.Now()
	needed, err := p.client.NeedsToken(ctx)
	if ctx.Err() != nil {
		return 0
	}
	recordTry(&p.contact, sent, err)
	switch {
	case err == nil && needed:
		w.publish(rayquery.AccessAnswer{Contact: p.contact, Access: rayquery.AccessNeedsToken})
	case err == nil:
		w.publish(rayquery.AccessAnswer{Contact: p.contact, Access: rayquery.AccessOpen})
	case time.Since(p.contact.FailingSince) < accessGracePeriod:
		return p.options.Interval
	default:
		w.publish(rayquery.AccessAnswer{Contact: p.contact})
		p.retries.extend(p.options.Interval, time.Minute)
		return p.retries.delay
	}
	return 0
}
