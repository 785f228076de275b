// Package console serves the web console: an embedded page, the streams that keep it live, and its
// actions. What it shows comes from package view, and what it does goes through ops, with the user's rights.
package console

import (
	"context"
	"embed"
	"io/fs"
	"net/http"
	"path"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/user/loopback"
	"github.com/remora-ray/remora/internal/user/ops"
)

//go:embed page
var embedded embed.FS

// Options configure a Server.
type Options struct {
	// Port is the port of loopback to listen on, or 0 for a free one.
	Port uint16
	// Context is the name by which the user knows the Kubernetes cluster.
	Context string
	// Namespace is where new objects go by default. It is also all that the overview shows to a user
	// who may not list every namespace, or with OnlyNamespace.
	Namespace     string
	OnlyNamespace bool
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
	a := &api{client: client, ownTokenNamespace: options.Namespace}
	fleet := watchFleet(ctx, client, options)
	dashboards := &dashboards{clientIn: a.clientIn, router: router, sites: map[types.UID]*site{}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /", servePage)
	routes.HandleFunc("GET /api/fleet", serveStream(fleet.send))
	routes.HandleFunc("GET /api/object/{kind}/{namespace}/{name}", serveStream(a.sendDetail))
	routes.HandleFunc("GET /api/log/{kind}/{namespace}/{name}", serveStream(a.sendLog))
	routes.HandleFunc("POST /api/action/{kind}/{namespace}/{name}/{action}", serveJSON(a.act))
	routes.HandleFunc("POST /api/consequences/{kind}/{namespace}/{name}", serveJSON(a.consequences))
	routes.HandleFunc("POST /api/user", serveJSON(a.user))
	routes.HandleFunc("POST /api/preview/{kind}", serveJSON(a.preview))
	routes.HandleFunc("POST /api/create/{kind}", serveJSON(a.create))
	routes.HandleFunc("GET /dashboard/{kind}/{namespace}/{name}", dashboards.open)

	h := &historyAPI{history: client.History, options: options}
	routes.HandleFunc("POST /api/runs", serveJSON(h.listRuns))
	routes.HandleFunc("POST /api/run/{namespace}/{id}/detail", serveRun(h.detail))
	routes.HandleFunc("POST /api/run/{namespace}/{id}/files", serveRun(h.files))
	routes.HandleFunc("POST /api/run/{namespace}/{id}/tasks", serveRun(h.tasks))
	routes.HandleFunc("POST /api/run/{namespace}/{id}/search", serveRun(h.search))
	routes.HandleFunc("POST /api/run/{namespace}/{id}/diff", serveRun(h.diff))
	routes.HandleFunc("GET /api/run/{namespace}/{id}/log", serveStream(h.sendLog))
	routes.HandleFunc("GET /download/logs/{namespace}/{id}/{file}", serveDownload(client.History.Download))
	routes.HandleFunc("GET /download/trace/{namespace}/{id}/{file}", serveDownload(client.History.Trace))
	return withSecurityHeaders(routes)
}

// api answers the page's requests.
type api struct {
	client *ops.Client
	// ownTokenNamespace is the only one whose clusters may be sent the user's own token.
	ownTokenNamespace string
}

// clientIn returns the client with which to call Ray. An address or the form can lead to any namespace.
func (a *api) clientIn(namespace string) *ops.Client {
	client := *a.client
	if namespace != a.ownTokenNamespace {
		client.OwnToken = ""
	}
	return &client
}

// contentPolicy allows the page's own files and nothing else. With no trusted type allowed, the
// browser refuses to turn any string into markup or code.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

func withSecurityHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Referrer-Policy", "same-origin") // The address holds the secret.
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// contentTypes overrides Windows' registry, which may call a script plain text.
var contentTypes = map[string]string{
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
	".html": "text/html; charset=utf-8",
}

func servePage(w http.ResponseWriter, r *http.Request) {
	name := path.Join("page", r.URL.Path)
	if name == "page" {
		name = "page/index.html"
	}
	content, err := fs.ReadFile(embedded, name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	_, _ = w.Write(content) //nolint:gosec // The request only picks one of our own files.
}
