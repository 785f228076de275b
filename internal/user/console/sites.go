package console

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/remora-ray/remora/internal/user/loopback"
)

// A site is an origin whose every address begins with a secret. A cookie could not hold the secret:
// browsers send a host's cookies to all its ports, such as one that is forwarded to a tenant's pod.
type site struct {
	host, secret string
	handler      http.Handler
}

func (s *site) url(port string) string {
	return "http://" + strings.TrimSuffix(net.JoinHostPort(s.host, port), ":") + "/" + s.secret + "/"
}

// A siteRouter passes each request to the site that its Host names, or refuses it.
type siteRouter struct {
	mu    sync.Mutex
	sites map[string]*site
}

func newSiteRouter() *siteRouter { return &siteRouter{sites: map[string]*site{}} }

// add makes a site with a new secret. Its handler is given requests without that secret.
func (sr *siteRouter) add(handler http.Handler, host string, aliases ...string) *site {
	sr.mu.Lock()
	defer sr.mu.Unlock()
	s := &site{host: host, secret: rand.Text(), handler: handler}
	for _, name := range append(aliases, host) {
		sr.sites[name] = s
	}
	return s
}

// addressOf has the name and port that a request was sent to. `ssh -L` may have changed the port.
func addressOf(r *http.Request) *url.URL { return &url.URL{Host: r.Host} }

func (sr *siteRouter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	sr.mu.Lock()
	s := sr.sites[addressOf(r).Hostname()]
	sr.mu.Unlock()
	secret, _, slash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch origin := r.Header.Get("Origin"); {
	case s == nil: // Such as a foreign name that was made to resolve to this machine.
		http.Error(w, "Refused: the Host is not one of this console's.", http.StatusForbidden)
	case origin != "" && origin != "http://"+r.Host:
		http.Error(w, "Refused: the request comes from another Origin.", http.StatusForbidden)
	case subtle.ConstantTimeCompare([]byte(secret), []byte(s.secret)) != 1:
		http.Error(w, "Refused: this address lacks the secret, or has that of an earlier run.\n"+
			"Open the address that `kubectl ray console` printed.", http.StatusUnauthorized)
	case !slash:
		http.Redirect(w, r, "/"+s.secret+"/", http.StatusFound) //nolint:gosec // The secret is our own.
	default:
		http.StripPrefix("/"+s.secret, s.handler).ServeHTTP(w, r)
	}
}

// discardLog keeps the terminal free of each connection that a browser drops.
var discardLog = log.New(io.Discard, "", 0)

// serve listens on loopback until the context ends, and returns the port.
func (sr *siteRouter) serve(ctx context.Context, wanted uint16) (port string, err error) {
	listeners, err := loopback.Listen(ctx, wanted)
	if err != nil {
		return "", err
	}
	server := &http.Server{
		Handler:           sr,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 30 * time.Second,
		ErrorLog:          discardLog,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	for _, listener := range listeners {
		go func() { _ = server.Serve(listener) }()
	}
	return loopback.Port(listeners[0]), nil
}
