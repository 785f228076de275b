// Package dashboards serves each cluster's Ray dashboard at an origin of its own, as it runs a tenant's code.
// The console checks a user's rights, and hands the browser over with a code that it trades for a cookie.
package dashboards

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/guard"
	"github.com/remora-ray/remora/internal/server/login"
	"github.com/remora-ray/remora/internal/server/web"
	"github.com/remora-ray/remora/internal/user/console"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

const openTimeout = time.Minute

var errNoCluster = web.Failure(http.StatusForbidden, "the cluster of this address is gone, or you may not see it")

// Dashboards has the console's routes that open a dashboard, and the dashboards' own hosts.
type Dashboards struct {
	options    Options
	consoleURL string
	rights     *access.Rights
	// clusters is the shared cache.
	clusters client.Reader
	grants   *grants
}

// New takes options that have passed their Check.
func New(options Options, consoleURL string, rights *access.Rights, clusters client.Reader) *Dashboards {
	return &Dashboards{options, consoleURL, rights, clusters, newGrants()}
}

// Routes are on the console's origin.
func (d *Dashboards) Routes() web.Routes {
	return web.Routes{
		"GET /dashboard/{kind}/{namespace}/{name}": d.serveOpen(byName),
		"GET /dashboard/by/uid/{uid}":              d.serveOpen(d.byUID),
	}
}

// A finder returns the cluster that a request names, if its caller may see it.
type finder func(context.Context, *http.Request) (*rayv1.RayCluster, error)

func byName(ctx context.Context, r *http.Request) (*rayv1.RayCluster, error) {
	kind, known := view.ParseKind(r.PathValue("kind"))
	if !known || web.CheckNames(r) != nil {
		return nil, view.Refuse("no object can have this address")
	}
	ref := view.Ref{Kind: kind, Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
	return access.CallerOf(ctx).Client.ClusterOf(ctx, ref)
}

func (d *Dashboards) byUID(ctx context.Context, r *http.Request) (*rayv1.RayCluster, error) {
	var all rayv1.RayClusterList
	if err := d.clusters.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all.Items, func(c rayv1.RayCluster) bool { return string(c.UID) == r.PathValue("uid") })
	if i < 0 {
		return nil, errNoCluster
	}
	ref := view.RefOf(&all.Items[i])
	cluster, err := access.CallerOf(ctx).Client.Pinned(ref, all.Items[i].UID).ClusterOf(ctx, ref)
	if err != nil { // It would name the cluster.
		return nil, errNoCluster
	}
	return cluster, nil
}

func (d *Dashboards) serveOpen(find finder) http.Handler {
	return console.WithSecurityHeaders(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		opened, err := d.open(r, find)
		if err != nil {
			console.ServeNoDashboard(w, r, err)
			return
		}
		scheme, _, _ := strings.Cut(d.consoleURL, ":")
		host := net.JoinHostPort(string(opened.cluster)+"."+d.options.Domain, (&url.URL{Host: r.Host}).Port())
		address := scheme + "://" + strings.TrimSuffix(host, ":") + enterPath + "?code=" + d.grants.offer(opened)
		http.Redirect(w, r, address, http.StatusSeeOther)
	}))
}

func (d *Dashboards) open(r *http.Request, find finder) (*grant, error) {
	if why := d.options.WhyOff(); why != "" {
		return nil, view.Refuse("%s", why)
	}
	ctx, cancel := context.WithTimeout(r.Context(), openTimeout)
	defer cancel()
	cluster, err := find(ctx, r)
	if err != nil {
		return nil, err
	}
	guard.Name(r, cluster.Namespace, cluster.Name)
	ref, caller, session := view.RefOf(cluster), access.CallerOf(ctx), login.SessionOf(ctx)
	switch err := caller.Client.Permitted(ctx, ref.Namespace, ops.OpenDashboard.Rights(cluster)...); {
	case err != nil:
		return nil, err
	case !session.InBrowser():
		return nil, view.Refuse("a dashboard is for a browser that has logged in; a program calls /ray/")
	case rayspec.KubernetesAuth(cluster):
		return nil, view.Refuse("%s checks Kubernetes tokens, and this server never sends yours to Ray; "+
			"open it with kubectl ray session", ref)
	}
	// The head needs no closing: it has made no connection yet, and drops those that fall idle.
	head, err := caller.Client.Pinned(ref, cluster.UID).Connect(ctx, ref)
	if err != nil {
		return nil, err
	}
	return &grant{session: session, caller: caller, cluster: cluster.UID, head: head}, nil
}
