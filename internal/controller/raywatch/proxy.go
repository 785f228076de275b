package raywatch

import (
	"context"
	"net"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

// ProxyWant names a pod whose Serve proxy is probed until it is forgotten. No token is sent.
type ProxyWant struct {
	Namespace, Pod string
	UID            types.UID
	IP             string
	Port           int32
	// After is as in JobWant.
	After time.Time
}

// ProxyAnswer is what is known of one Serve proxy.
type ProxyAnswer struct{ Contact }

// Healthy reports whether the last probe succeeded.
func (a ProxyAnswer) Healthy() bool { return !a.TriedAt.IsZero() && !a.Failing() }

func (w ProxyWant) subject() subject { return subject{uid: w.UID} }
func (w ProxyWant) after() time.Time { return w.After }

func (w ProxyWant) same(other ProxyWant) bool { return w.IP == other.IP && w.Port == other.Port }

func (a ProxyAnswer) same(other ProxyAnswer) bool { return a.Contact.same(other.Contact) }

type proxyPoller struct {
	options *Options
	target  ProxyWant
	client  *ray.Client
}

func (p *proxyPoller) poll(ctx context.Context, w *watch[ProxyWant, ProxyAnswer]) time.Duration {
	want, answer := w.state()
	sent := time.Now()
	err := p.probe(ctx, want)
	if err != nil && !answer.Failing() {
		// One lost probe should not take a proxy out of its Service, nor should the first after a restart.
		_ = sleep.For(ctx, p.options.Interval/4) // An ended context is met below.
		err = p.probe(ctx, want)
	}
	if ctx.Err() != nil {
		return 0
	}
	if err == nil {
		answer.AskedAt = sent
	}
	answer.record(sent, err)
	w.publish(answer)
	return p.options.Interval
}

func (p *proxyPoller) probe(ctx context.Context, want ProxyWant) error {
	if want.IP == "" {
		return &ray.Error{Kind: ray.Unreachable, Text: "the pod has no IP address"}
	}
	if p.client == nil || !want.same(p.target) {
		p.close()
		port := strconv.Itoa(int(want.Port))
		options := p.options.client(want.Namespace, "pods/"+want.Pod+":"+port)
		if options.Proxy == nil {
			options.URL = net.JoinHostPort(want.IP, port)
		}
		p.target, p.client = want, ray.New(options)
	}
	return p.client.ProxyHealth(ctx)
}

func (p *proxyPoller) close() {
	if p.client != nil {
		p.client.Close()
	}
}
