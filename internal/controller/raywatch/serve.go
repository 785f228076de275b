package raywatch

import (
	"context"
	"reflect"
	"time"

	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/shared/ray"
)

var serveQuery = query[rayquery.ServeWant, rayquery.ServeAnswer]{
	key:     func(w rayquery.ServeWant) watchKey { return watchKey{uid: w.Cluster.UID} },
	after:   func(w rayquery.ServeWant) time.Time { return w.After },
	contact: func(a rayquery.ServeAnswer) rayquery.Contact { return a.Contact },
	sameWant: func(a, b rayquery.ServeWant) bool {
		return a.Cluster == b.Cluster && wantedRevision(a) == wantedRevision(b)
	},
	sameAnswer: func(a, b rayquery.ServeAnswer) bool {
		return sameContact(a.Contact, b.Contact) && reflect.DeepEqual(a.ServeStatus, b.ServeStatus) &&
			a.Revision == b.Revision && a.Sending == b.Sending && a.RejectedRevision == b.RejectedRevision
	},
	newPoller: func(w *Watcher) poller[rayquery.ServeWant, rayquery.ServeAnswer] {
		return &servePoller{dashboard: w.newDashboard()}
	},
}

func wantedRevision(want rayquery.ServeWant) string {
	if want.Deploy == nil {
		return ""
	}
	return want.Deploy.Revision
}

type servePoller struct {
	dashboard
	// accepted is the revision that Ray last accepted in this session.
	accepted string
	// failed is the revision whose deploy failed, so that Ray may or may not have it.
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

// read gets the status, and the session unless running applications show it to be the same.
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

func (p *servePoller) deploy(
	ctx context.Context, want rayquery.ServeWant, answer *rayquery.ServeAnswer, publish func(rayquery.ServeAnswer),
) error {
	revision := wantedRevision(want)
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
