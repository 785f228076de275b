package console

import (
	"embed"
	"io/fs"
	"net/http"
	"path"
)

//go:embed page
var embedded embed.FS

// contentPolicy allows the page's own files and nothing else. With no trusted type allowed, the
// browser refuses to turn any string into markup or code.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// WithSecurityHeaders gives a response the headers of the console's own.
func WithSecurityHeaders(next http.Handler) http.Handler {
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

// ServePage serves the page, or the file of it that the path names.
func ServePage(w http.ResponseWriter, r *http.Request) {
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
