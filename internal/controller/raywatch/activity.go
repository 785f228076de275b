package raywatch

import (
	"context"
	"time"

	"github.com/remora-ray/remora/internal/model/rayquery"
)

type activityPoller struct{ dashboard }

func (p *activityPoller) poll(ctx context.Context, w *watch[rayquery.ActivityWant, rayquery.ActivityAnswer]) time.Duration {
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
