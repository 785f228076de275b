package raywatch

import (
	"context"
	"encoding/json"
	"reflect"
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// ServeWant is what a reconciler wants of one cluster's Serve, which is polled until it is forgotten.
type ServeWant struct {
	Cluster Cluster
	// Deploy is sent until Ray accepts or rejects it, and once more if Ray's session changes.
	Deploy *Deploy
	// After is as in JobWant.
	After time.Time
}

// Deploy is a Serve config to be sent.
type Deploy struct {
	// Revision names the config and must not be empty. To send a config again, give it a new name.
	Revision string
	Config   json.RawMessage
}

// ServeAnswer is what is known of one cluster's Serve. A deploy that fails makes its try a failed one.
type ServeAnswer struct {
	Contact
	// ServeStatus is Ray's answer at AskedAt.
	ray.ServeStatus
	// Revision is the config that the status follows: the last that Ray had accepted before AskedAt.
	// It is empty if this watch has had none accepted in this session, or cannot tell which Ray has.
	Revision string
	// Sending is the config that is on its way, or that was accepted after AskedAt.
	Sending string
	// RejectedRevision is the last config that Ray refused, and Rejection is its reason.
	RejectedRevision, Rejection string
}

func (w ServeWant) subject() subject { return subject{uid: w.Cluster.UID} }
func (w ServeWant) after() time.Time { return w.After }

func (w ServeWant) same(other ServeWant) bool {
	return w.Cluster == other.Cluster && w.revision() == other.revision()
}

func (w ServeWant) revision() string {
	if w.Deploy == nil {
		return ""
	}
	return w.Deploy.Revision
}

func (a ServeAnswer) same(other ServeAnswer) bool {
	return a.Contact.same(other.Contact) && reflect.DeepEqual(a.ServeStatus, other.ServeStatus) &&
		a.Revision == other.Revision && a.Sending == other.Sending && a.RejectedRevision == other.RejectedRevision
}

type servePoller struct {
	dashboard
	accepted string
	// failed is the revision whose deploy ended in failure, without a verdict from Ray.
	failed  string
	failure error
	retries backoff
}

func (p *servePoller) poll(ctx context.Context, w *watch[ServeWant, ServeAnswer]) time.Duration {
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
func (p *servePoller) read(ctx context.Context, answer *ServeAnswer) error {
	sent := time.Now()
	status, err := p.client.Serve(ctx)
	if err != nil {
		return err
	}
	if len(status.Applications) == 0 || answer.AskedAt.IsZero() || answer.Failing() {
		version, err := p.client.Version(ctx)
		if err != nil {
			return err
		}
		if version.Session != answer.Session {
			answer.Session, p.accepted, p.failed = version.Session, "", ""
		}
	}
	answer.AskedAt, answer.ServeStatus, answer.Revision, answer.Sending = sent, status, p.accepted, ""
	return nil
}

func (p *servePoller) deploy(ctx context.Context, want ServeWant, answer *ServeAnswer, publish func(ServeAnswer)) error {
	revision := want.revision()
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
