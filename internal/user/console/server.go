// Package console serves the web console: an embedded page, the streams that keep it live, and its
// actions. All that it knows of Ray objects and does to them is package ops, with the user's rights.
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
	URL    string
	client *ops.Client
	// trusted is the namespace whose clusters may be shown the user's own token.
	trusted string
}

// clientIn returns the client with which to call Ray. An address or the form can lead to any namespace.
func (s *Server) clientIn(namespace string) *ops.Client {
	client := *s.client
	if namespace != s.trusted {
		client.OwnToken = ""
	}
	return &client
}

// Start serves the console until the context ends.
func Start(ctx context.Context, client *ops.Client, options Options) (*Server, error) {
	gate := newGate()
	port, err := gate.serve(ctx, options.Port)
	if err != nil {
		return nil, err
	}
	s, fleet := &Server{client: client, trusted: options.Namespace}, watchFleet(ctx, client, options)
	dashboards := &dashboards{clientIn: s.clientIn, gate: gate, sites: map[types.UID]*site{}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /", servePage)
	routes.HandleFunc("GET /api/fleet", stream(fleet.send))
	routes.HandleFunc("GET /api/object/{kind}/{namespace}/{name}", stream(s.sendDetail))
	routes.HandleFunc("GET /api/log/{kind}/{namespace}/{name}", stream(s.sendLog))
	routes.HandleFunc("POST /api/action/{kind}/{namespace}/{name}/{action}", call(s.act))
	routes.HandleFunc("POST /api/consequences/{kind}/{namespace}/{name}", call(s.consequences))
	routes.HandleFunc("POST /api/preview/{kind}", call(s.preview))
	routes.HandleFunc("POST /api/create/{kind}", call(s.create))
	routes.HandleFunc("GET /dashboard/{kind}/{namespace}/{name}", dashboards.open)
	s.URL = gate.add(withPolicy(routes), loopback.Host, "localhost").url(port)
	return s, nil
}

// contentPolicy allows the page's own files and nothing else. With no trusted type allowed, the
// browser refuses to turn any string into markup or code.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

func withPolicy(next http.Handler) http.Handler {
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
var contentTypes = map[string]string{".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml", ".html": "text/html; charset=utf-8"}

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
