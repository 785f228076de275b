package plugin

import (
	"context"
	"crypto/subtle"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// An authorizer decides who may use a session, and for whom the token is added.
type authorizer struct {
	// withToken and plain both lead to the dashboard.
	withToken, plain http.Handler
	// isOwn is set if only the user's own connections get through.
	isOwn func(net.Conn) bool
	// secret is set where the system does not tell users apart. Only the paths below it get the token.
	secret string
}

func (a *authorizer) allows(conn net.Conn) bool { return a.isOwn == nil || a.isOwn(conn) }

type allowedKey struct{}

func (a *authorizer) server() *http.Server {
	return &http.Server{
		Handler: a, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, allowedKey{}, sync.OnceValue(func() bool { return a.allows(conn) }))
		},
	}
}

func (a *authorizer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	allowed, _ := r.Context().Value(allowedKey{}).(func() bool)
	first, _, slash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch {
	case !allowed():
		http.Error(w, "This session answers only the user who started it.", http.StatusForbidden)
	case fromAnotherSite(r):
		http.Error(w, "This session answers no other web site. Open its address yourself.", http.StatusForbidden)
	case a.isOwn != nil:
		a.withToken.ServeHTTP(w, r)
	case a.secret == "" || subtle.ConstantTimeCompare([]byte(first), []byte(a.secret)) != 1:
		a.plain.ServeHTTP(w, r)
	case !slash:
		http.Redirect(w, r, "/"+a.secret+"/", http.StatusFound)
	default:
		w.Header().Set("Referrer-Policy", "same-origin")
		http.StripPrefix("/"+a.secret, a.withToken).ServeHTTP(w, r)
	}
}

// fromAnotherSite reports whether a web page other than the dashboard made a request, which would
// otherwise get the token added. A page that has pointed its own name at this machine shows in Host.
func fromAnotherSite(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	followedLink := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
	local := slices.Contains([]string{"127.0.0.1", "::1", "localhost"}, host)
	return !local || origin != "" && origin != "http://"+r.Host ||
		(site == "cross-site" || site == "same-site") && !followedLink
}
