package login

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/server/web"
)

//go:embed page
var page embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

func protect(header http.Header) {
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Referrer-Policy", "same-origin") // The callback's address holds the provider's code.
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
}

func (l *Login) fileRoutes() web.Routes {
	own := func() fs.FS { return page }
	console := func() fs.FS { return l.server.Console }
	file := func(files func() fs.FS, name string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			protect(w.Header())
			http.ServeFileFS(w, r, files(), name)
		})
	}
	return web.Routes{
		"GET /login":              file(own, "page/login.html"),
		"GET " + callbackPath:     file(own, "page/login.html"),
		"GET /login/login.js":     file(own, "page/login.js"),
		"GET /login/login.css":    file(own, "page/login.css"),
		"GET /login/theme.css":    file(console, "css/theme.css"),
		"GET /login/controls.css": file(console, "css/controls.css"),
		"GET /login/icon.svg":     file(console, "icon.svg"),
	}
}

// servePage answers a call of the server's own pages. No other page may log a browser in or out.
func servePage[In, Out any](l *Login, answer func(http.ResponseWriter, *http.Request, In) (Out, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		protect(w.Header())
		var in In
		var out Out
		var err error
		switch {
		case !l.fromOwnOrigin(r):
			err = errOtherOrigin
		case r.Header.Get("Content-Type") != "application/json", // No form can send that.
			json.NewDecoder(http.MaxBytesReader(w, r.Body, 2*maxTokenSize)).Decode(&in) != nil:
			err = apierrors.NewBadRequest("the body must be application/json, of at most 64 KiB")
		default:
			out, err = answer(w, r, in)
		}
		if err != nil {
			refuse(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(out)
	})
}
