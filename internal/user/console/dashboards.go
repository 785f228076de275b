package console

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// dashboards serves Ray's own dashboards. Each runs a tenant's code in the user's browser, so each has
// a secret of its own, and a host name of its own, with which it shares no cookies or storage.
type dashboards struct {
	clientIn func(namespace string) *ops.Client
	router   *siteRouter

	mu    sync.Mutex
	sites map[types.UID]*site
}

// open sends the browser on to the dashboard of an object's cluster.
func (d *dashboards) open(w http.ResponseWriter, r *http.Request) {
	site, err := d.siteFor(r)
	if err != nil {
		ServeNoDashboard(w, r, err)
		return
	}
	//nolint:gosec // Only the port is the request's, and the host is loopback.
	http.Redirect(w, r, site.url(addressOf(r).Port()), http.StatusSeeOther)
}

func (d *dashboards) siteFor(r *http.Request) (*site, error) {
	ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
	defer cancel()
	target, err := refFromPath(r)
	if err != nil {
		return nil, err
	}
	client := d.clientIn(target.Namespace)
	cluster, err := client.ClusterOf(ctx, target)
	if err != nil {
		return nil, err
	}
	// The head needs no closing: it has made no connection yet, and drops those that fall idle.
	head, err := client.Pinned(view.RefOf(cluster), cluster.UID).Connect(ctx, view.RefOf(cluster))
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sites[cluster.UID] == nil {
		host := "ray-" + strings.ToLower(rand.Text()[:12]) + ".localhost"
		d.sites[cluster.UID] = d.router.add(DashboardProxy(head.Transport()), host)
	}
	return d.sites[cluster.UID], nil
}
