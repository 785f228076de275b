package console

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A site is an origin on loopback whose every address begins with a secret. A cookie could not hold
// the secret: browsers send a host's cookies to all its ports, and so to a tenant's dashboard.
type site struct {
	listener net.Listener
	secret   string
}

func listen(ctx context.Context, port uint16) (*site, error) {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if err != nil {
		return nil, err
	}
	return &site{listener: listener, secret: rand.Text()}, nil
}

// URL returns the first page's address. Whoever has it, and can reach this machine's loopback, is let in.
func (s *site) URL() string { return "http://" + s.listener.Addr().String() + "/" + s.secret + "/" }

// serve hands admitted requests to a handler, without the secret, until the context ends.
func (s *site) serve(ctx context.Context, handler http.Handler) {
	server := &http.Server{
		Handler:           s.guard(handler),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 30 * time.Second,
		ErrorLog:          quiet,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(s.listener) }()
}

// quiet keeps the terminal free of each connection that a browser drops.
var quiet = log.New(io.Discard, "", 0)

func (s *site) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		secret, _, slash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch origin := r.Header.Get("Origin"); {
		case !loopbackHost(r.Host): // A foreign name that was made to resolve to this machine.
			http.Error(w, "Refused: the Host is not this machine's loopback address.", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "Refused: the request comes from another Origin.", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(secret), []byte(s.secret)) != 1:
			http.Error(w, "Refused: this address lacks the secret, or has that of an earlier run.\n"+
				"Open the address that `kubectl ray console` printed.", http.StatusUnauthorized)
		case !slash:
			http.Redirect(w, r, "/"+s.secret+"/", http.StatusFound)
		default:
			http.StripPrefix("/"+s.secret, next).ServeHTTP(w, r)
		}
	})
}

// loopbackHost takes any port, as `ssh -L` may have changed it.
func loopbackHost(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return host == "127.0.0.1" || host == "localhost"
}
