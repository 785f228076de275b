// Package console serves the web console: an embedded page, the streams that keep it live, and its
// actions. What it shows comes from package view, and what it does goes through ops, with the user's rights.
package console

import (
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/user/loopback"
	"github.com/remora-ray/remora/internal/user/ops"
)

// Options configure a console.
type Options struct {
	// Port is the port of loopback to listen on, or 0 for a free one.
	Port uint16
	// Context is the name by which the user knows the Kubernetes cluster.
	Context string
	// Namespace is where new objects go by default. It is also all that the overview shows to a user
	// who may not list every namespace, or with OnlyNamespace.
	Namespace     string
	OnlyNamespace bool
	// NoDashboards is the sentence for why Ray's dashboards are off, if they are.
	NoDashboards string
}

// Server is a running console.
type Server struct {
	// URL lets in whoever has it and can reach this machine's loopback.
	URL string
}

// Start serves the console until the context ends.
func Start(ctx context.Context, client *ops.Client, options Options) (*Server, error) {
	router := newSiteRouter()
	port, err := router.serve(ctx, options.Port)
	if err != nil {
		return nil, err
	}
	own := router.add(newHandler(ctx, client, options, router), loopback.Host, "localhost")
	return &Server{URL: own.url(port)}, nil
}

// newHandler returns the page and its API for one user, and checks no caller. The watches behind it last
// until the context ends. It adds a site to the router for each dashboard that is opened.
func newHandler(ctx context.Context, client *ops.Client, options Options, router *siteRouter) http.Handler {
	c := &Console{options: options, source: watchFleet(ctx, client, options)}
	clientIn := func(namespace string) *ops.Client { return c.clientIn(ctx, namespace) }
	dashboards := &dashboards{clientIn: clientIn, router: router, sites: map[types.UID]*site{}}
	routes := http.NewServeMux()
	routes.Handle("GET /dashboard/{kind}/{namespace}/{name}", WithSecurityHeaders(http.HandlerFunc(dashboards.open)))
	for pattern, handler := range c.Routes() {
		routes.Handle(pattern, handler)
	}
	return routes
}
