package login

import (
	"net/http"

	"github.com/remora-ray/remora/internal/server/web"
)

var errOtherOrigin = web.Failure(http.StatusForbidden, "the request comes from a page of another origin")

// fromOwnOrigin refuses the same site too, as Ray's dashboards are on it. Unlike http.CrossOriginProtection it
// also judges a GET, which may open a WebSocket.
func (l *Login) fromOwnOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		return false
	}
	origin := r.Header.Get("Origin")
	return origin == "" || origin == l.options.URL || origin == "https://"+r.Host ||
		r.TLS == nil && origin == "http://"+r.Host
}

// isNavigation reports whether a browser is to show the reply as a page, and not in a frame. Over plain HTTP it
// does not say, and the login page must still be able to tell the user that it takes HTTPS.
func isNavigation(r *http.Request) bool {
	destination := r.Header.Get("Sec-Fetch-Dest")
	return r.Method == http.MethodGet && r.Header.Get("Authorization") == "" &&
		(destination == "document" || destination == "" && r.Header.Get("Upgrade-Insecure-Requests") == "1")
}
