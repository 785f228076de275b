package login

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"regexp"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/server/guard"
)

const (
	maxBrowsers       = 1000
	maxBrowsersOfUser = 20

	cookieName = "__Host-remora"
	// keyParameter carries the page's key. The cookie is not enough, as browsers send it to every port of its
	// host, such as one that is forwarded to a tenant's pod. The key is in the storage of the origin, port and all.
	keyParameter = "pageKey"
)

var (
	errPushedOut = apierrors.NewUnauthorized("your login has made room for newer ones")
	// staticFile is all that a cookie opens by itself.
	staticFile = regexp.MustCompile(`^/(|icon\.svg|css/[\w/-]+\.css|js/[\w/-]+\.js)$`)
)

func (l *Login) sessionOfBrowser(r *http.Request) (*Session, error) {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return nil, errNoLogin
	}
	// A link to the console may be anywhere.
	isLink := r.URL.Path == "/" && isNavigation(r)
	if !isLink && !l.fromOwnOrigin(r) {
		return nil, errOtherOrigin
	}
	session := l.browsers.get(cookie.Value)
	if session == nil {
		return nil, errExpired
	}
	isStatic := r.Method == http.MethodGet && staticFile.MatchString(r.URL.EscapedPath())
	if !isStatic && subtle.ConstantTimeCompare([]byte(r.URL.Query().Get(keyParameter)), []byte(session.key)) != 1 {
		return nil, errNoLogin
	}
	return session, nil
}

// welcome is the only reply that holds the page's key.
type welcome struct {
	Key string `json:"key"`
}

// logIn gives a new, confirmed session to a browser, in place of any that it had.
func (l *Login) logIn(w http.ResponseWriter, r *http.Request, session *Session) welcome {
	if previous, err := l.sessionOfBrowser(r); err == nil {
		previous.end(errLoggedOut)
	}
	lifetime := l.options.SessionLifetime
	if proof := session.proof.Load(); proof.renew == nil && !proof.expires.IsZero() {
		lifetime = min(lifetime, time.Until(proof.expires))
	}
	expiry := time.AfterFunc(lifetime, func() { session.end(errExpired) })
	context.AfterFunc(session.ctx, func() { expiry.Stop() })

	secret := rand.Text()
	session.key = rand.Text()
	if dropped := l.browsers.add(secret, session); dropped != nil {
		dropped.end(errPushedOut)
	}
	setCookie(w, secret, int(lifetime.Seconds())+1)
	guard.Actor(r, session.Caller().Username)
	return welcome{session.key}
}

func setCookie(w http.ResponseWriter, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: seconds,
		Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}

type pasted struct {
	Token string `json:"token"`
}

func (l *Login) paste(w http.ResponseWriter, r *http.Request, in pasted) (welcome, error) {
	if l.provider != nil {
		return welcome{}, apierrors.NewBadRequest("this server takes no pasted token, so log in with its provider")
	}
	known, err := l.sessionOfToken(r, in.Token)
	if err != nil {
		return welcome{}, err
	}
	caller, err := known.confirm()
	if err != nil {
		return welcome{}, err
	}
	// It begins with what is known of the token, so that logging in again and again asks Kubernetes nothing.
	session, own := newSession(&l.server, known.proof.Load()), *caller
	own.ID = rand.Text()
	session.caller.Store(&own)
	known.confirming.Lock()
	session.due, session.failure = known.due, known.failure
	known.confirming.Unlock()
	return l.logIn(w, r, session), nil
}

func (l *Login) logOut(w http.ResponseWriter, r *http.Request, _ struct{}) (struct{}, error) {
	if session, err := l.sessionOfBrowser(r); err == nil {
		session.end(errLoggedOut)
		setCookie(w, "", -1)
		guard.Actor(r, session.Caller().Username)
	}
	return struct{}{}, nil
}

// status tells a page who is logged in, or else how to log in.
type status struct {
	User string `json:"user,omitempty"`
	// Refusal is why a user who has logged in may not use the server.
	Refusal string `json:"refusal,omitempty"`
	// Origin is where a login with the provider must begin. Without one, users paste a token.
	Origin string `json:"origin,omitempty"`
}

func (l *Login) status(_ http.ResponseWriter, r *http.Request, _ struct{}) (out status, _ error) {
	if l.provider != nil {
		out.Origin = l.options.URL
	}
	session, err := l.sessionOfBrowser(r)
	if err == nil {
		_, err = session.confirm()
	}
	switch {
	case err == nil:
		out.User = session.Caller().Username
	case apierrors.IsForbidden(err):
		out.Refusal = err.Error()
	case !apierrors.IsUnauthorized(err):
		return out, err
	}
	return out, nil
}
