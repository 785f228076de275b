package console

import (
	"context"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"

	"github.com/remora-ray/remora/internal/ops"
)

// dashboards serves Ray's own dashboards. Each runs a tenant's code in the user's browser, so each has
// an origin and a secret of its own, which open nothing else.
type dashboards struct {
	ctx    context.Context
	client *ops.Client

	mu    sync.Mutex
	sites map[ops.Ref]*site
}

func newDashboards(ctx context.Context, client *ops.Client) *dashboards {
	return &dashboards{ctx: ctx, client: client, sites: map[ops.Ref]*site{}}
}

// open sends the browser on to the dashboard of an object's cluster.
func (d *dashboards) open(w http.ResponseWriter, r *http.Request) {
	site, err := d.siteFor(r)
	if err != nil {
		unreachable(w, r, err)
		return
	}
	http.Redirect(w, r, site.URL(), http.StatusSeeOther)
}

func (d *dashboards) siteFor(r *http.Request) (*site, error) {
	ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
	defer cancel()
	target, err := requested(r)
	if err != nil {
		return nil, err
	}
	cluster, err := d.client.ClusterOf(ctx, target)
	if err != nil {
		return nil, err
	}
	head, err := d.client.Connect(ctx, ops.RefOf(cluster))
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if site := d.sites[ops.RefOf(cluster)]; site != nil {
		return site, nil // The head has made no connection yet.
	}
	site, err := listen(d.ctx, 0)
	if err != nil {
		return nil, err
	}
	d.sites[ops.RefOf(cluster)] = site
	site.serve(d.ctx, dashboardProxy(head.Transport()))
	context.AfterFunc(d.ctx, head.Close)
	return site, nil
}

// dashboardProxy passes the browser's own headers on, by which Ray refuses it anything but reading.
func dashboardProxy(transport http.RoundTripper) http.Handler {
	proxy := &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: quiet, ErrorHandler: unreachable,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: "localhost"})
			// The cookies are those of every program on this machine's loopback.
			r.Out.Header.Del("Cookie")
			r.Out.Header.Del("Referer")
		},
		ModifyResponse: func(response *http.Response) error {
			response.Header.Del("Set-Cookie")
			response.Header.Del("Clear-Site-Data")
			response.Header.Set("Referrer-Policy", "same-origin")
			return nil
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// It would outlast this run, and see the addresses of a later console that is given the same port.
		if r.Header.Get("Service-Worker") != "" {
			http.Error(w, "Refused: a dashboard may not install a service worker.", http.StatusForbidden)
			return
		}
		proxy.ServeHTTP(w, r)
	})
}

func unreachable(w http.ResponseWriter, _ *http.Request, err error) {
	http.Error(w, "Ray's dashboard cannot be reached: "+explain(err), statusOf(err))
}
