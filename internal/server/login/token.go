package login

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"
)

const (
	maxTokens       = 1000
	maxTokensOfUser = 100
	maxTokenSize    = 32 << 10
)

// sessionOfToken asks Kubernetes only about a token that it does not know.
func (l *Login) sessionOfToken(r *http.Request, token string) (*Session, error) {
	if session := l.tokens.get(token); session != nil {
		return session, nil
	}
	unprintable := func(c rune) bool { return c <= ' ' || c > '~' }
	if token == "" || len(token) > maxTokenSize || strings.ContainsFunc(token, unprintable) {
		return nil, errBadToken
	}
	return l.gate.admit(r, token, func() (*Session, error) {
		if session := l.tokens.get(token); session != nil {
			return session, nil
		}
		session := newSession(&l.server, &proof{token: token, expires: expiryOf(token)})
		if _, err := session.confirm(); err != nil {
			return nil, err
		}
		l.tokens.add(token, session) // The open requests of one that makes room go on.
		return session, nil
	})
}

// expiryOf reads a JWT without checking it, which can only shorten a login. Kubernetes itself accepts a
// ServiceAccount's token for a minute longer.
func expiryOf(token string) time.Time {
	var claims struct {
		Expiry int64 `json:"exp"`
	}
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		if json.Unmarshal(payload, &claims) == nil && claims.Expiry > 0 {
			return time.Unix(claims.Expiry, 0)
		}
	}
	return time.Time{}
}
