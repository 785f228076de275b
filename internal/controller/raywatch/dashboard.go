package raywatch

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
)

const tokenReadTimeout = 10 * time.Second

// dashboard is one watch's connection to a cluster, with the token that it uses.
type dashboard struct {
	options *Options
	heads   *heads
	cluster rayquery.Cluster
	head    *head
	client  *ray.Client

	token      string
	tokenErr   error
	tokenValid bool
	tokenReads backoff
}

func (w *Watcher) newDashboard() dashboard { return dashboard{options: &w.options, heads: &w.heads} }

// connect makes the client for the cluster, which is kept for as long as the cluster is the same.
func (d *dashboard) connect(cluster rayquery.Cluster) {
	if d.client != nil && d.cluster == cluster {
		return
	}
	d.close()
	*d = dashboard{options: d.options, heads: d.heads, cluster: cluster, head: d.heads.use(cluster)}

	options := d.options.clientOptions(cluster.Namespace, "services/"+cluster.Service+":dashboard")
	options.Replies = d.head.replies
	if options.Proxy == nil {
		// The request names the Service, which is what a service mesh routes by, but the connection
		// goes where Resolve says. DNS would deny a new head for as long as it caches a miss, and would
		// go on naming a dead head's IP, which may be another tenant's by then.
		options.URL = cluster.Service + "." + cluster.Namespace + ".svc"
		options.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
			address, err := d.options.Resolve(ctx, cluster)
			if err != nil {
				return nil, err
			}
			return d.options.Dial(ctx, network, address)
		}
	}
	if cluster.Token != (rayspec.TokenSource{}) {
		options.Token = d.cachedToken
	}
	d.client = ray.New(options)
}

// cachedToken reads the Secret once, and again only while Ray refuses what it held.
func (d *dashboard) cachedToken(ctx context.Context) (string, error) {
	if !d.tokenValid && d.tokenReads.ready() {
		ctx, cancel := context.WithTimeout(ctx, tokenReadTimeout)
		defer cancel()
		d.token, d.tokenErr = d.options.ReadToken(ctx, d.cluster)
		d.tokenValid = d.tokenErr == nil
		d.tokenReads.extend(time.Second, time.Minute)
	}
	if d.tokenOptional() {
		return d.token, nil
	}
	return d.token, d.tokenErr
}

// tokenOptional reports whether Ray is to be tried even if no token was found.
func (d *dashboard) tokenOptional() bool {
	return d.cluster.Token.Guessed || d.cluster.Token.Hidden != ""
}

// record notes the end of a try, and what it says of the token.
func (d *dashboard) record(contact *rayquery.Contact, sent time.Time, err error) {
	if ray.KindOf(err) == ray.Unauthorized && d.tokenErr != nil && d.tokenOptional() {
		err = fmt.Errorf("%w: %w", err, d.tokenErr)
	}
	recordTry(contact, sent, err)
	switch {
	case err == nil:
		d.tokenValid, d.tokenReads = true, backoff{}
	case ray.KindOf(err) == ray.Unauthorized:
		d.tokenValid = false
	}
}

func (d *dashboard) close() {
	if d.client != nil {
		d.client.Close()
		d.heads.release(d.cluster)
		d.client = nil
	}
}

// clientOptions returns the options for a client of a Service's or pod's port. On the direct route the
// caller adds the URL.
func (o *Options) clientOptions(namespace, resource string) ray.Options {
	if o.APIServer == nil {
		return ray.Options{Timeouts: o.Timeouts, Dial: o.Dial, Observe: observer("direct")}
	}
	return ray.Options{
		URL:      o.APIServer.URL(namespace, resource),
		Proxy:    o.APIServer.Transport,
		Timeouts: o.Timeouts,
		Observe:  observer("proxy"),
	}
}
