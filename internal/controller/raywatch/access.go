package raywatch

import (
	"context"
	"time"
)

// Access is how a head treats a caller without a token.
type Access int

// The ways in which it may.
const (
	AccessUnknown Access = iota
	AccessOpen
	AccessNeedsToken
)

// AccessWant asks one run of Ray whether it needs a token, until it has answered.
type AccessWant struct {
	Cluster Cluster
	// Head names that run. With another, the watch starts afresh.
	Head string
}

// AccessAnswer is what that run said.
type AccessAnswer struct {
	Contact
	Access Access
}

func (w AccessWant) subject() subject           { return subject{w.Cluster.UID, w.Head} }
func (AccessWant) after() time.Time             { return time.Time{} }
func (w AccessWant) same(other AccessWant) bool { return w == other }

func (a AccessAnswer) same(other AccessAnswer) bool {
	return a.Failing() == other.Failing() && a.Access == other.Access
}

// accessPatience is how long a head may be silent before that is told. Its Service takes a moment to
// lead to a pod that has just become ready.
const accessPatience = 10 * time.Second

type accessPoller struct {
	dashboard
	contact Contact
	retries backoff
}

func (p *accessPoller) poll(ctx context.Context, w *watch[AccessWant, AccessAnswer]) time.Duration {
	want, _ := w.state()
	p.connect(want.Cluster)
	sent := time.Now()
	needed, err := p.client.NeedsToken(ctx)
	if ctx.Err() != nil {
		return 0
	}
	p.contact.record(sent, err)
	switch {
	case err == nil && needed:
		w.publish(AccessAnswer{p.contact, AccessNeedsToken})
	case err == nil:
		w.publish(AccessAnswer{p.contact, AccessOpen})
	case time.Since(p.contact.FailingSince) < accessPatience:
		return p.options.Interval
	default:
		w.publish(AccessAnswer{Contact: p.contact})
		p.retries.extend(p.options.Interval, time.Minute)
		return p.retries.delay
	}
	return 0
}
