package raywatch

import (
	"context"
	"time"

	"github.com/remora-ray/remora/internal/model/rayquery"
)

// accessPatience is how long a head may be silent before that is told. Its Service takes a moment to
// lead to a pod that has just become ready.
const accessPatience = 10 * time.Second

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
	p.contact.Record(sent, err)
	switch {
	case err == nil && needed:
		w.publish(rayquery.AccessAnswer{Contact: p.contact, Access: rayquery.AccessNeedsToken})
	case err == nil:
		w.publish(rayquery.AccessAnswer{Contact: p.contact, Access: rayquery.AccessOpen})
	case time.Since(p.contact.FailingSince) < accessPatience:
		return p.options.Interval
	default:
		w.publish(rayquery.AccessAnswer{Contact: p.contact})
		p.retries.extend(p.options.Interval, time.Minute)
		return p.retries.delay
	}
	return 0
}
