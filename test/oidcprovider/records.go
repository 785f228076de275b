package oidcprovider

import (
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"
)

// A grant is one login, from its request to its last refresh.
type grant struct {
	id, user string
	request  oidc.AuthRequest
	authTime time.Time
}

func (g *grant) GetID() string                      { return g.id }
func (g *grant) GetACR() string                     { return "" }
func (g *grant) GetAMR() []string                   { return []string{"pwd"} }
func (g *grant) GetAudience() []string              { return []string{ClientID} }
func (g *grant) GetAuthTime() time.Time             { return g.authTime }
func (g *grant) GetClientID() string                { return ClientID }
func (g *grant) GetNonce() string                   { return g.request.Nonce }
func (g *grant) GetRedirectURI() string             { return g.request.RedirectURI }
func (g *grant) GetResponseType() oidc.ResponseType { return g.request.ResponseType }
func (g *grant) GetResponseMode() oidc.ResponseMode { return g.request.ResponseMode }
func (g *grant) GetScopes() []string                { return g.request.Scopes }
func (g *grant) SetCurrentScopes(scopes []string)   { g.request.Scopes = scopes }
func (g *grant) GetState() string                   { return g.request.State }
func (g *grant) GetSubject() string                 { return g.user }
func (g *grant) Done() bool                         { return g.user != "" }

func (g *grant) GetCodeChallenge() *oidc.CodeChallenge {
	return &oidc.CodeChallenge{Challenge: g.request.CodeChallenge, Method: g.request.CodeChallengeMethod}
}

type client struct {
	op.Client
	redirects []string
	lifetime  time.Duration
}

func (c client) GetID() string                       { return ClientID }
func (c client) RedirectURIs() []string              { return c.redirects }
func (c client) ApplicationType() op.ApplicationType { return op.ApplicationTypeWeb }
func (c client) AuthMethod() oidc.AuthMethod         { return oidc.AuthMethodBasic }
func (c client) ResponseTypes() []oidc.ResponseType {
	return []oidc.ResponseType{oidc.ResponseTypeCode}
}
func (c client) LoginURL(id string) string            { return "/form?id=" + id }
func (c client) AccessTokenType() op.AccessTokenType  { return op.AccessTokenTypeBearer }
func (c client) IDTokenLifetime() time.Duration       { return c.lifetime }
func (c client) DevMode() bool                        { return false }
func (c client) IsScopeAllowed(string) bool           { return true }
func (c client) IDTokenUserinfoClaimsAssertion() bool { return true }
func (c client) ClockSkew() time.Duration             { return 0 }

func (c client) GrantTypes() []oidc.GrantType {
	return []oidc.GrantType{oidc.GrantTypeCode, oidc.GrantTypeRefreshToken}
}

func (c client) RestrictAdditionalIdTokenScopes() func([]string) []string { //nolint:revive // It is op.Client's name.
	return func(scopes []string) []string { return scopes }
}

type key struct{ half any }

func (k key) ID() string                                  { return "only" }
func (k key) Key() any                                    { return k.half }
func (k key) Use() string                                 { return "sig" }
func (k key) Algorithm() jose.SignatureAlgorithm          { return Algorithm }
func (k key) SignatureAlgorithm() jose.SignatureAlgorithm { return Algorithm }
