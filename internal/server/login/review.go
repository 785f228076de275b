package login

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/front"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/past"
)

var (
	errBadToken = apierrors.NewUnauthorized("Kubernetes does not accept this token: it is wrong, expired or revoked")
	// useServer is the right that the chart gives to server.readers.
	useServer = access.Right{Verb: "create", Group: v1alpha1.GroupVersion.Group, Resource: "tickets"}
)

// A proof is what lets the server call Kubernetes as a user: their token, or else the names to impersonate.
type proof struct {
	token string
	as    rest.ImpersonationConfig
	// expires is zero if only Kubernetes knows.
	expires time.Time
	// renew, unless nil, gets the next proof from renewAt on.
	renew   func(context.Context) (*proof, error)
	renewAt time.Time
}

func (p *proof) expired() bool { return !p.expires.IsZero() && !time.Now().Before(p.expires) }

// review asks Kubernetes who the session's user is, and whether they may use the server.
func (s *Session) review() error {
	if err := s.renew(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
	defer cancel()
	client, err := ops.NewWithMapper(s.config(), s.server.Mapper)
	if err != nil {
		return err
	}
	review := &authenticationv1.SelfSubjectReview{}
	err = client.Kube.Create(ctx, review)
	user := review.Status.UserInfo
	switch {
	case err != nil && s.proof.Load().token == "":
		return fmt.Errorf("impersonate a user: %v", err) //nolint:errorlint // Its status is not the caller's.
	case apierrors.IsUnauthorized(err):
		return errBadToken
	case err != nil:
		return err
	case user.Username == "" || user.Username == "system:anonymous" ||
		slices.Contains(user.Groups, "system:unauthenticated"):
		return errBadToken
	}
	if known := s.Caller(); known == nil || !sameUser(known.UserInfo, user) {
		caller := &access.Caller{UserInfo: user, ID: rand.Text(), Client: client}
		client.History = past.NewDirect(front.Local(s.server.History, caller))
		s.caller.Store(caller)
	}
	return s.server.Rights.Require(ctx, s.Caller(), access.Need{
		Action: "using this server (the chart's server.readers)", Namespace: s.server.Namespace,
		Rights: []access.Right{useServer},
	})
}

// renew keeps the proof in force. While the provider is down, the old one serves for as long as it is valid.
func (s *Session) renew() error {
	old := s.proof.Load()
	if old.renew != nil && !time.Now().Before(old.renewAt) {
		ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
		defer cancel()
		if next, err := old.renew(ctx); err == nil {
			s.proof.Store(next)
		} else if apierrors.IsUnauthorized(err) || old.expired() {
			return err
		}
	}
	if s.proof.Load().expired() {
		return errExpired
	}
	return nil
}

// config calls the API server as the user.
func (s *Session) config() *rest.Config {
	current := s.proof.Load()
	if current.token == "" {
		config := rest.CopyConfig(s.server.Config)
		config.Impersonate = current.as
		return config
	}
	config := rest.AnonymousClientConfig(s.server.Config)
	if current.renew == nil {
		config.BearerToken = current.token
	} else {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return latestToken{s, next} })
	}
	return config
}

// latestToken lets a client outlive the token that it began with, as that of an open page does.
type latestToken struct {
	session *Session
	next    http.RoundTripper
}

func (l latestToken) RoundTrip(r *http.Request) (*http.Response, error) {
	return transport.NewBearerAuthRoundTripper(l.session.proof.Load().token, l.next).RoundTrip(r)
}

// sameUser overlooks the ID of the token itself, which each refresh changes.
func sameUser(a, b authenticationv1.UserInfo) bool {
	for _, user := range []*authenticationv1.UserInfo{&a, &b} {
		user.Groups, user.Extra = slices.Sorted(slices.Values(user.Groups)), maps.Clone(user.Extra)
		delete(user.Extra, "authentication.kubernetes.io/credential-id")
	}
	return equality.Semantic.DeepEqual(a, b)
}
