package login

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/transport"
)

// renewalMargin is how long before its expiry an ID token is refreshed, unless that is most of its life.
const renewalMargin = time.Minute

// provider is the OIDC provider. It is first called when somebody logs in, so the server starts without it.
type provider struct {
	options Options
	client  *http.Client

	mu sync.Mutex
	// found, or else failure, holds until due.
	found   *endpoints
	failure error
	due     time.Time
}

type endpoints struct {
	oauth2.Config
	verifier *oidc.IDTokenVerifier
}

func newProvider(options Options) (*provider, error) {
	if options.Issuer == "" {
		return nil, nil
	}
	trusting, err := transport.New(&transport.Config{TLS: transport.TLSConfig{CAFile: options.CAFile}})
	if err != nil {
		return nil, fmt.Errorf("--oidc-ca-file: %w", err)
	}
	return &provider{options: options, client: &http.Client{Transport: trusting, Timeout: callTimeout}}, nil
}

func (p *provider) discover() (*endpoints, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.found != nil || time.Now().Before(p.due) {
		return p.found, p.failure
	}
	discovered, err := oidc.NewProvider(oidc.ClientContext(context.Background(), p.client), p.options.Issuer)
	if err != nil {
		p.failure, p.due = p.unavailable(err), time.Now().Add(failureLifetime)
		return nil, p.failure
	}
	scopes := strings.Fields(strings.ReplaceAll(p.options.Scopes, ",", " "))
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = append(scopes, oidc.ScopeOpenID)
	}
	p.found, p.failure = &endpoints{
		Config: oauth2.Config{
			ClientID: p.options.ClientID, ClientSecret: p.options.ClientSecret, Scopes: scopes,
			Endpoint: discovered.Endpoint(), RedirectURL: p.options.URL + callbackPath,
		},
		verifier: discovered.Verifier(&oidc.Config{ClientID: p.options.ClientID}),
	}, nil
	return p.found, nil
}

func (p *provider) unavailable(err error) error {
	slog.Warn("Cannot use the OIDC provider", "error", err)
	return apierrors.NewServiceUnavailable(
		"the provider " + p.options.Issuer + " does not answer as it should; the server's log says more")
}

// explain tells a refusal from an outage. It leaves out the reply's body, which may repeat a secret.
func (p *provider) explain(err error) error {
	reply, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !answered:
		return p.unavailable(err)
	case reply.Response.StatusCode >= http.StatusInternalServerError,
		reply.Response.StatusCode == http.StatusTooManyRequests, reply.ErrorCode == "":
		return p.unavailable(errors.New("its token endpoint answers " + reply.Response.Status))
	}
	return apierrors.NewUnauthorized("the provider refused the login: " + reply.ErrorCode)
}

func (p *provider) loginURL(f flow) (string, error) {
	found, err := p.discover()
	if err != nil {
		return "", err
	}
	return found.AuthCodeURL(f.state(), oidc.Nonce(f.nonce()), oauth2.S256ChallengeOption(f.verifier())), nil
}

func (p *provider) redeem(ctx context.Context, f flow, code string) (*proof, error) {
	found, err := p.discover()
	if err != nil {
		return nil, err
	}
	tokens, err := found.Exchange(oidc.ClientContext(ctx, p.client), code, oauth2.VerifierOption(f.verifier()))
	if err != nil {
		return nil, p.explain(err)
	}
	return p.proofOf(ctx, found, tokens, func(id *oidc.IDToken) bool { return id.Nonce == f.nonce() })
}

// proofOf checks the ID token in a reply, and that it belongs to this login.
func (p *provider) proofOf(
	ctx context.Context, found *endpoints, tokens *oauth2.Token, belongs func(*oidc.IDToken) bool,
) (*proof, error) {
	raw, _ := tokens.Extra("id_token").(string)
	id, err := found.verifier.Verify(ctx, raw)
	if err != nil {
		slog.Warn("The OIDC provider gave no valid ID token", "error", err)
		return nil, apierrors.NewUnauthorized("the provider gave no valid ID token; the server's log says more")
	}
	if !belongs(id) {
		return nil, apierrors.NewUnauthorized("the provider's ID token is that of another login")
	}
	result := &proof{token: raw, expires: id.Expiry}
	if p.options.ImpersonatePrefix != "" {
		var claims map[string]any
		_ = id.Claims(&claims) // Verify has parsed them.
		result.token = ""
		if result.as, err = p.options.impersonation(claims); err != nil {
			return nil, err
		}
	}
	if tokens.RefreshToken != "" {
		result.renewAt = id.Expiry.Add(-min(renewalMargin, time.Until(id.Expiry)/2))
		result.renew = func(ctx context.Context) (*proof, error) {
			stale := &oauth2.Token{RefreshToken: tokens.RefreshToken}
			fresh, err := found.TokenSource(oidc.ClientContext(ctx, p.client), stale).Token()
			if err != nil {
				return nil, p.explain(err)
			}
			if fresh.Extra("id_token") == nil { // OIDC allows that. The login then lasts as long as its ID token.
				return &proof{token: result.token, as: result.as, expires: result.expires}, nil
			}
			return p.proofOf(ctx, found, fresh, func(next *oidc.IDToken) bool { return next.Subject == id.Subject })
		}
	}
	return result, nil
}
