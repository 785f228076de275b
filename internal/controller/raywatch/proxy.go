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
		_ = sleep.For(ctx, p.options.Interval/4) // An ended context is met below.
		err = p.probe(ctx, want)
	}
	if ctx.Err() != nil {
		return 0
	}
	if err == nil {
		answer.AnsweredAt = sent
	}
	answer.Record(sent, err)
	w.publish(answer)
	return p.options.Interval
}

func (p *proxyPoller) probe(ctx context.Context, want rayquery.ProxyWant) error {
	if want.IP == "" {
		return &ray.Error{Kind: ray.Unreachable, Text: "the pod has no IP address"}
	}
	if p.client == nil || !want.Same(p.target) {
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
