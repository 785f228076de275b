package console

import (
	"context"
	"net/http"

	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/past"
)

// Console answers the page's requests, for one user or for many.
type Console struct {
	options Options
	source  Source
	// team is the source again if the console is shared, and otherwise nil.
	team Team
}

// client returns that of the user whose request has the context.
func (c *Console) client(ctx context.Context) *ops.Client { return c.source.Client(ctx) }

// Routes are the page and its API, by their http.ServeMux patterns. A nil Console can list them.
// Whoever serves them adds GET /dashboard/{kind}/{namespace}/{name}.
func (c *Console) Routes() map[string]http.Handler {
	routes := map[string]http.Handler{}
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET /{$}":          ServePage,
		"GET /icon.svg":     ServePage,
		"GET /css/{file}":   ServePage,
		"GET /js/{file...}": ServePage,

		"GET /api/fleet": serveStream(c.sendFleet),
		"GET /api/object/{kind}/{namespace}/{name}":           serveStream(c.sendDetail),
		"GET /api/log/{kind}/{namespace}/{name}":              serveStream(c.sendLog),
		"POST /api/action/{kind}/{namespace}/{name}/{action}": serveJSON(c.act),
		"POST /api/consequences/{kind}/{namespace}/{name}":    serveJSON(c.consequences),
		"POST /api/user":           serveJSON(c.user),
		"POST /api/preview/{kind}": serveJSON(c.preview),
		"POST /api/create/{kind}":  serveJSON(c.create),

		"POST /api/runs":                              serveJSON(c.listRuns),
		"POST /api/run/{namespace}/{id}/detail":       serveRun(c.detail),
		"POST /api/run/{namespace}/{id}/files":        serveRun(c.files),
		"POST /api/run/{namespace}/{id}/tasks":        serveRun(c.tasks),
		"POST /api/run/{namespace}/{id}/search":       serveRun(c.search),
		"POST /api/run/{namespace}/{id}/diff":         serveRun(c.diff),
		"GET /api/run/{namespace}/{id}/log":           serveStream(c.sendRunLog),
		"GET /download/logs/{namespace}/{id}/{file}":  c.serveDownload((*past.Client).Download),
		"GET /download/trace/{namespace}/{id}/{file}": c.serveDownload((*past.Client).Trace),

		"POST /api/usage":         serveJSON(c.usage),
		"GET /download/usage.csv": c.downloadUsage,
	} {
		routes[pattern] = WithSecurityHeaders(handler)
	}
	return routes
}

// clientIn returns the client with which to call Ray. An address or the form can lead to any namespace, and
// only the clusters of the default one may be sent the user's own token.
func (c *Console) clientIn(ctx context.Context, namespace string) *ops.Client {
	client := *c.client(ctx)
	if namespace != c.options.Namespace {
		client.OwnToken = ""
	}
	return &client
}
