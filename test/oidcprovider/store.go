package oidcprovider

import (
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"
)

var errUnknown = errors.New("there is no such thing")

// store has the part of op.Storage that the code flow and refreshing take.
type store struct {
	op.Storage
	key *ecdsa.PrivateKey

	mu    sync.Mutex
	users map[string]User
	// grants are by their IDs, codes and refresh tokens.
	grants    map[string]*grant
	redirects []string
	lifetime  time.Duration
}

func (s *store) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

func (s *store) CreateAuthRequest(_ context.Context, request *oidc.AuthRequest, _ string) (op.AuthRequest, error) {
	if request.CodeChallengeMethod != oidc.CodeChallengeMethodS256 || request.Nonce == "" || request.State == "" {
		return nil, oidc.ErrInvalidRequest().WithDescription("PKCE with S256, a nonce and a state are required")
	}
	defer s.lock()()
	created := &grant{id: rand.Text(), request: *request}
	s.grants[created.id] = created
	return created, nil
}

func (s *store) AuthRequestByID(_ context.Context, id string) (op.AuthRequest, error) {
	defer s.lock()()
	if s.grants[id] == nil {
		return nil, errUnknown
	}
	return s.grants[id], nil
}

func (s *store) SaveAuthCode(_ context.Context, id, code string) error {
	defer s.lock()()
	s.grants[code] = s.grants[id]
	return nil
}

// redeem takes a code or a refresh token, once.
func (s *store) redeem(secret string) (*grant, error) {
	defer s.lock()()
	found := s.grants[secret]
	delete(s.grants, secret)
	if found == nil || s.users[found.user].Email == "" {
		return nil, errUnknown
	}
	return found, nil
}

func (s *store) AuthRequestByCode(_ context.Context, code string) (op.AuthRequest, error) {
	return s.redeem(code)
}

func (s *store) TokenRequestByRefreshToken(_ context.Context, token string) (op.RefreshTokenRequest, error) {
	return s.redeem(token)
}

func (s *store) DeleteAuthRequest(_ context.Context, id string) error {
	defer s.lock()()
	delete(s.grants, id)
	return nil
}

func (s *store) CreateAccessToken(context.Context, op.TokenRequest) (string, time.Time, error) {
	return rand.Text(), time.Now().Add(time.Hour), nil
}

func (s *store) CreateAccessAndRefreshTokens(
	_ context.Context, request op.TokenRequest, _ string,
) (access, refresh string, expiry time.Time, _ error) {
	defer s.lock()()
	refresh = rand.Text()
	s.grants[refresh] = request.(*grant)
	return rand.Text(), refresh, time.Now().Add(time.Hour), nil
}

func (s *store) SetUserinfoFromScopes(_ context.Context, info *oidc.UserInfo, email, _ string, scopes []string) error {
	defer s.lock()()
	info.Subject = email
	info.AppendClaims("groups", s.users[email].Groups)
	if slices.Contains(scopes, oidc.ScopeEmail) {
		info.Email = email
		info.AppendClaims("email_verified", !s.users[email].Unverified) // The library's own field leaves false out.
	}
	return nil
}

func (s *store) GetClientByClientID(_ context.Context, id string) (op.Client, error) {
	if id != ClientID {
		return nil, errUnknown
	}
	defer s.lock()()
	return client{redirects: slices.Clone(s.redirects), lifetime: s.lifetime}, nil
}

func (s *store) AuthorizeClientIDSecret(_ context.Context, id, secret string) error {
	if id != ClientID || secret != ClientSecret {
		return errUnknown
	}
	return nil
}

func (s *store) SigningKey(context.Context) (op.SigningKey, error) { return key{s.key}, nil }
func (s *store) KeySet(context.Context) ([]op.Key, error)          { return []op.Key{key{s.key.Public()}}, nil }

func (s *store) SignatureAlgorithms(context.Context) ([]jose.SignatureAlgorithm, error) {
	return []jose.SignatureAlgorithm{Algorithm}, nil
}
