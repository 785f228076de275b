// Package login finds out who calls the API or the console. A program sends a Kubernetes token. A browser has
// a session, which it shows with a cookie and its page's key.
package login

import (
	"context"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"

	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/web"
)

var errNoLogin = apierrors.NewUnauthorized("send a Kubernetes token as Authorization: Bearer TOKEN")

// Server is what the login needs of the rest of the server.
type Server struct {
	// Config is the server's own way to the API server.
	Config *rest.Config
	// Mapper spares each caller's client a discovery of its own.
	Mapper meta.RESTMapper
	Rights *access.Rights
	// Namespace is the server's own, where its users may create tickets.
	Namespace string
	// History is the front, which each caller's client reads from.
	History http.Handler
	// Console has the console's files, of which the login page takes the icon and the styles.
	Console fs.FS
}

// Login lets known callers through.
type Login struct {
	server  Server
	options Options
	// provider is nil where users paste a token.
	provider         *provider
	gate             *gate
	tokens, browsers *table
}

// New takes options that have passed their Check. It calls neither the API server nor the provider.
func New(options Options, server Server) (*Login, error) {
	provider, err := newProvider(options)
	return &Login{
		server: server, options: options, provider: provider, gate: newGate(),
		tokens: newTable(maxTokens, maxTokensOfUser), browsers: newTable(maxBrowsers, maxBrowsersOfUser),
	}, err
}

// Routes are the only ones that take no login.
func (l *Login) Routes() web.Routes {
	routes := web.Routes{
		"POST /login/status": servePage(l, l.status),
		"POST /login/token":  servePage(l, l.paste),
		"POST /login/start":  servePage(l, l.start),
		"POST /login/finish": servePage(l, l.finish),
		"POST /logout":       servePage(l, l.logOut),
	}
	maps.Copy(routes, l.fileRoutes())
	return routes
}

// Require gives a handler only the requests of known callers, without their credentials, and with the caller
// and the session in their context. That ends when the login does.
func (l *Login) Require(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, leave, err := l.join(r)
		switch {
		case err == nil:
			defer leave()
			next.ServeHTTP(w, withoutCredentials(r.Clone(ctx)))
		case isNavigation(r) && (apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err)):
			// The browser keeps the fragment, which holds the console's route.
			w.Header().Set("Cache-Control", "no-store")
			http.Redirect(w, r, "/login", http.StatusSeeOther)
		default:
			refuse(w, err)
		}
	})
}

// TokenOnly keeps browsers' sessions from routes behind Require: they count for the console, not for the API.
func TokenOnly(routes web.Routes) web.Routes {
	guarded := web.Routes{}
	for pattern, next := range routes {
		guarded[pattern] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if SessionOf(r.Context()).InBrowser() {
				refuse(w, errNoLogin)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
	return guarded
}

func (l *Login) join(r *http.Request) (context.Context, context.CancelFunc, error) {
	var session *Session
	var err error
	if token, sent := bearerToken(r); sent {
		session, err = l.sessionOfToken(r, token)
	} else {
		session, err = l.sessionOfBrowser(r)
	}
	if err != nil {
		return nil, nil, err
	}
	return session.Join(r.Context())
}

func bearerToken(r *http.Request) (token string, sent bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return token, strings.EqualFold(scheme, "Bearer")
}

func withoutCredentials(r *http.Request) *http.Request {
	if token, sent := bearerToken(r); sent { // A client may repeat it in a header that goes on to Ray.
		holdsToken := func(value string) bool { return strings.Contains(value, token) }
		maps.DeleteFunc(r.Header, func(_ string, values []string) bool {
			return slices.ContainsFunc(values, holdsToken)
		})
	}
	r.Header.Del("Authorization")
	r.Header.Del("Cookie")
	if SessionOf(r.Context()).InBrowser() {
		query := r.URL.Query()
		query.Del(keyParameter)
		r.URL.RawQuery = query.Encode()
		r.RequestURI = r.URL.RequestURI()
		// client-go would send these in place of its own, with the server's right to impersonate.
		maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Impersonate-") })
	}
	return r
}

func refuse(w http.ResponseWriter, err error) {
	if apierrors.IsUnauthorized(err) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="remora"`)
	}
	web.WriteError(w, err)
}
