// Package login finds out who calls the API or the console.
package login

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/front"
	"github.com/remora-ray/remora/internal/server/web"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/past"
)

// Login lets known callers through.
type Login struct {
	// Config is the server's own way to the API server.
	Config *rest.Config
	// History is the front, which each caller's client reads from.
	History http.Handler
}

// Routes are the only ones that take no login.
func (l *Login) Routes() web.Routes { return web.Routes{} }

// Require gives a handler only the requests of known callers, with the caller in their context. That ends when
// the login does.
func (l *Login) Require(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, found := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if !found || token == "" {
			web.WriteError(w, apierrors.NewUnauthorized("send a Kubernetes token as Authorization: Bearer TOKEN"))
			return
		}
		config, review := rest.AnonymousClientConfig(l.Config), &authenticationv1.SelfSubjectReview{}
		config.BearerToken = token
		client, err := ops.New(config)
		if err == nil {
			err = client.Kube.Create(r.Context(), review)
		}
		if err != nil {
			web.WriteError(w, err)
			return
		}
		hash := sha256.Sum256([]byte(token))
		caller := &access.Caller{UserInfo: review.Status.UserInfo, ID: hex.EncodeToString(hash[:]), Client: client}
		client.History = past.NewDirect(front.Local(l.History, caller))
		next.ServeHTTP(w, r.WithContext(access.WithCaller(r.Context(), caller)))
	})
}
