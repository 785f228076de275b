package login

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const callbackPath = "/login/callback"

var errNoProvider = apierrors.NewBadRequest("this server has no OIDC provider, so paste a token")

// A flow is the secret of one login with the provider. The login page keeps it in its tab's storage: so strangers
// cannot fill the server with logins that they began, and no other port of the host can plant one as a cookie.
type flow string

func (f flow) derive(purpose string) string {
	sum := digestOf(purpose + " " + string(f))
	return hex.EncodeToString(sum[:])
}

func (f flow) state() string    { return f.derive("state") }
func (f flow) nonce() string    { return f.derive("nonce") }
func (f flow) verifier() string { return f.derive("verifier") }

type departure struct {
	URL  string `json:"url"`
	Flow flow   `json:"flow"`
}

func (l *Login) start(http.ResponseWriter, *http.Request, struct{}) (out departure, err error) {
	if l.provider == nil {
		return out, errNoProvider
	}
	out.Flow = flow(rand.Text())
	out.URL, err = l.provider.loginURL(out.Flow)
	return out, err
}

// An arrival is what the provider sent the browser back with, and the flow that its tab had kept.
type arrival struct {
	Flow  flow   `json:"flow"`
	State string `json:"state"`
	Code  string `json:"code"`
	Error string `json:"error"`
}

func (l *Login) finish(w http.ResponseWriter, r *http.Request, in arrival) (welcome, error) {
	switch {
	case l.provider == nil:
		return welcome{}, errNoProvider
	case in.Flow == "" || in.State != in.Flow.state():
		return welcome{}, apierrors.NewBadRequest("this login did not begin in this tab, so log in again")
	case in.Error != "":
		return welcome{}, apierrors.NewUnauthorized("the provider refused the login: " + in.Error)
	}
	// No two requests may share an attempt, as each gets a session of its own.
	session, err := l.gate.admit(r, rand.Text(), func() (*Session, error) {
		ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
		defer cancel()
		proof, err := l.provider.redeem(ctx, in.Flow, in.Code)
		if err != nil {
			return nil, err
		}
		session := newSession(&l.server, proof)
		_, err = session.confirm()
		return session, err
	})
	if errors.Is(err, errBadToken) {
		err = apierrors.NewUnauthorized(fmt.Sprintf("the provider knows you, but Kubernetes does not trust the issuer "+
			"%s for the client %s, or refuses your token's claims. An administrator must make the API server "+
			"trust it, or set the chart's server.oidc.impersonate.prefix", l.options.Issuer, l.options.ClientID))
	}
	if err != nil {
		return welcome{}, err
	}
	return l.logIn(w, r, session), nil
}
