package raywatch

import (
	"context"
	"net"
	"strconv"
	"time"

	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

var proxyQuery = query[rayquery.ProxyWant, rayquery.ProxyAnswer]{
	key:        func(w rayquery.ProxyWant) watchKey { return watchKey{uid: w.UID} },
	after:      func(w rayquery.ProxyWant) time.Time { return w.After },
	contact:    func(a rayquery.ProxyAnswer) rayquery.Contact { return a.Contact },
	sameWant:   func(a, b rayquery.ProxyWant) bool { return a.IP == b.IP && a.Port == b.Port },
	sameAnswer: func(a, b rayquery.ProxyAnswer) bool { return sameContact(a.Contact, b.Contact) },
	newPoller: func(w *Watcher) poller[rayquery.ProxyWant, rayquery.ProxyAnswer] {
		return &proxyPoller{options: &w.options}
	},
}

type proxyPoller struct {
	options *Options
	target  rayquery.ProxyWant
	client  *ray.Client
}

func (p *proxyPoller) poll(ctx context.Context, w *watch[rayquery.ProxyWant, rayquery.ProxyAnswer]) time.Duration {
	want, answer := w.state()
	sent := time.Now()
	err := p.probe(ctx, want)
	if err != nil && !answer.Failing() {
		// One lost probe should not take a proxy out of its Service, nor should the first after a restart.
		_ = sleep.For(ctx, p.options.Interval/4) // A cancelled context is handled below.
		err = p.probe(ctx, want)
	}
	if ctx.Err() != nil {
		return 0
	}
	if err == nil {
		answer.AnsweredAt = sent
	}
	recordTry(&answer.Contact, sent, err)
	w.publish(answer)
	return p.options.Interval
}

func (p *proxyPoller) probe(ctx context.Context, want rayquery.ProxyWant) error {
	if want.IP == "" {
		return &ray.Error{Kind: ray.Unreachable, Text: "the pod has no IP address"}
	}
	if p.client == nil || want.IP != p.target.IP || want.Port != p.target.Port {
		p.close()
		port := strconv.Itoa(int(want.Port))
		options := p.options.clientOptions(want.Namespace, "pods/"+want.Pod+":"+port)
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
