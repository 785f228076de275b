package raywatch

import (
	"context"
	"time"

	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/shared/ray"
)

type servePoller struct {
	dashboard
	accepted string
	// failed is the revision whose deploy ended in failure, without a verdict from Ray.
	failed  string
	failure error
	retries backoff
}

func (p *servePoller) poll(ctx context.Context, w *watch[rayquery.ServeWant, rayquery.ServeAnswer]) time.Duration {
	want, answer := w.state()
	p.connect(want.Cluster)
	sent := time.Now()
	err := p.read(ctx, &answer)
	if err == nil {
		want, _ = w.state()
		err = p.deploy(ctx, want, &answer, w.publish)
	}
	if ctx.Err() != nil {
		return 0
	}
	p.record(&answer.Contact, sent, err)
	w.publish(answer)

	if err == nil && answer.AllRunning() {
		// Describing every replica is real work for Serve's controller.
		return 2 * p.options.Interval
	}
	return p.options.Interval
}

// read asks for the status, and for the session unless running applications show it to be the same.
func (p *servePoller) read(ctx context.Context, answer *rayquery.ServeAnswer) error {
	sent := time.Now()
	status, err := p.client.Serve(ctx)
	if err != nil {
		return err
	}
	if len(status.Applications) == 0 || answer.AnsweredAt.IsZero() || answer.Failing() {
		version, err := p.client.Version(ctx)
		if err != nil {
			return err
		}
		if version.Session != answer.Session {
			answer.Session, p.accepted, p.failed = version.Session, "", ""
		}
	}
	answer.AnsweredAt, answer.ServeStatus, answer.Revision, answer.Sending = sent, status, p.accepted, ""
	return nil
}

func (p *servePoller) deploy(ctx context.Context, want rayquery.ServeWant, answer *rayquery.ServeAnswer, publish func(rayquery.ServeAnswer)) error {
	revision := want.DeployRevision()
	switch {
	case revision == "" || revision == p.accepted || revision == answer.RejectedRevision || p.options.Fenced():
		return nil
	case revision != p.failed:
		p.retries = backoff{}
	case !p.retries.ready():
		return p.failure
	}
	answer.Sending = revision
	publish(*answer)
	switch err := p.client.Deploy(ctx, want.Deploy.Config); ray.KindOf(err) {
	case "":
		p.accepted, p.failed = revision, ""
		return p.read(ctx, answer)
	case ray.Rejected:
		answer.Sending, answer.RejectedRevision, answer.Rejection = "", revision, err.Error()
		return nil
	default:
		// Ray may have taken the config and begun a build, which a hasty repeat would restart.
		answer.Sending, answer.Revision = "", ""
		p.accepted, p.failed, p.failure = "", revision, err
		p.retries.extend(2*time.Second, time.Minute)
		return err
	}
}
