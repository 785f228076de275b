// Package oidcprovider runs an OpenID provider on loopback for the login's tests. The protocol is that of
// github.com/zitadel/oidc, which shares no code with the server's client. Only the users and the form are ours.
package oidcprovider

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"html"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/zitadel/oidc/v3/pkg/op"
)

// The provider knows one client, and all of its users have one password.
const (
	ClientID     = "remora"
	ClientSecret = "secret-of-the-client"
	Password     = "password-of-the-user"
	// Algorithm signs the ID tokens.
	Algorithm = "ES256"
)

// User logs in with their email address.
type User struct {
	Email      string
	Unverified bool
	Groups     []string
}

// Provider gives a refresh token, which serves once, for the scope offline_access.
type Provider struct {
	// Server's URL is the issuer.
	*httptest.Server
	// CAFile holds its certificate.
	CAFile string
	store  *store
}

// Start writes the CAFile into a folder.
func Start(folder string) (*Provider, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	routes := http.NewServeMux()
	p := &Provider{Server: httptest.NewUnstartedServer(routes), CAFile: filepath.Join(folder, "oidc-ca.pem")}
	p.store = &store{key: key, users: map[string]User{}, grants: map[string]*grant{}, lifetime: time.Hour}
	config := &op.Config{CodeMethodS256: true, GrantTypeRefreshToken: true}
	_, _ = rand.Read(config.CryptoKey[:])
	protocol, err := op.NewProvider(config, p.store, op.StaticIssuer("https://"+p.Listener.Addr().String()))
	if err != nil {
		return nil, err
	}
	routes.Handle("/", protocol)
	routes.HandleFunc("GET /form", showForm)
	routes.HandleFunc("POST /form", p.checkForm)
	p.Config.ErrorLog = log.New(io.Discard, "", 0) // Chromium drops its first connection, for the certificate.
	p.StartTLS()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.Certificate().Raw})
	return p, os.WriteFile(p.CAFile, certificate, 0o600)
}

func showForm(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	fmt.Fprintf(w, `<!doctype html><title>Provider</title><form method="post" action="/form">
		<input type="hidden" name="id" value="%s"><input name="email"><input name="password" type="password">
		<button>Sign in</button></form>`, html.EscapeString(r.FormValue("id")))
}

func (p *Provider) checkForm(w http.ResponseWriter, r *http.Request) {
	defer p.store.lock()()
	request := p.store.grants[r.FormValue("id")]
	user, known := p.store.users[r.FormValue("email")]
	if request == nil || !known || r.FormValue("password") != Password {
		http.Error(w, "Wrong name or password.", http.StatusUnauthorized)
		return
	}
	request.user, request.authTime = user.Email, time.Now()
	http.Redirect(w, r, "/authorize/callback?id="+request.id, http.StatusSeeOther)
}

// AllowRedirect registers an address of the client.
func (p *Provider) AllowRedirect(uri string) {
	defer p.store.lock()()
	p.store.redirects = append(p.store.redirects, uri)
}

// SetUser adds or changes a user.
func (p *Provider) SetUser(user User) {
	defer p.store.lock()()
	p.store.users[user.Email] = user
}

// RemoveUser also voids their refresh tokens.
func (p *Provider) RemoveUser(email string) {
	defer p.store.lock()()
	delete(p.store.users, email)
}

// SetLifetime is for the ID tokens from now on. It begins as an hour.
func (p *Provider) SetLifetime(lifetime time.Duration) {
	defer p.store.lock()()
	p.store.lifetime = lifetime
}
