package login

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

// A revoked token lasts for the 10 s that the API server remembers it, and then at most for confirmationLifetime,
// pollInterval and two calls: 55 s.
const (
	confirmationLifetime = 15 * time.Second
	pollInterval         = 10 * time.Second
	callTimeout          = 10 * time.Second
	// failureLifetime keeps a caller who is refused from being asked about with each request.
	failureLifetime = 2 * time.Second
)

var (
	errExpired     = apierrors.NewUnauthorized("your login has expired")
	errLoggedOut   = apierrors.NewUnauthorized("you have logged out")
	errUserChanged = apierrors.NewUnauthorized("your name or groups have changed, so ask again")
)

// Session is a browser's login, or a token that a program keeps sending. It may be kept beyond a request.
type Session struct {
	server *Server
	ctx    context.Context
	end    context.CancelCauseFunc
	// key is what a browser's page must send beside the cookie.
	key string

	proof  atomic.Pointer[proof]
	caller atomic.Pointer[access.Caller]

	confirming sync.Mutex
	// failure is the outcome of the last confirmation, which holds until due.
	failure error
	due     time.Time
}

func newSession(server *Server, proof *proof) *Session {
	s := &Session{server: server}
	s.ctx, s.end = context.WithCancelCause(context.Background())
	s.proof.Store(proof)
	return s
}

type sessionKey struct{}

// SessionOf returns nil for a request that has not passed the login.
func SessionOf(ctx context.Context) *Session {
	session, _ := ctx.Value(sessionKey{}).(*Session)
	return session
}

// InBrowser is false for a program's token.
func (s *Session) InBrowser() bool { return s != nil && s.key != "" }

// Context ends at logout, and when a browser's login expires. Only Join finds out that a token was revoked.
func (s *Session) Context() context.Context { return s.ctx }

// Caller is the user as last confirmed. To act as them, Join.
func (s *Session) Caller() *access.Caller { return s.caller.Load() }

// Join confirms that the login still holds, and returns a context for one request, with the caller and the
// session in it. The context ends, with the reason as its cause, at logout, at expiry, and within a minute of a
// revocation or a change of the user's groups.
func (s *Session) Join(ctx context.Context) (context.Context, context.CancelFunc, error) {
	caller, err := s.confirm()
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(context.WithValue(access.WithCaller(ctx, caller), sessionKey{}, s))
	stop := context.AfterFunc(s.ctx, func() { cancel(context.Cause(s.ctx)) })
	go func() {
		defer stop()
		for sleep.For(ctx, pollInterval) == nil {
			if current, err := s.confirm(); err != nil {
				cancel(err)
			} else if current != caller {
				cancel(errUserChanged)
			}
		}
	}()
	return ctx, func() { cancel(nil) }, nil
}

// confirm asks Kubernetes again if that is due. Only a refusal of the credentials ends the session, so that
// nobody is logged out by an outage.
func (s *Session) confirm() (*access.Caller, error) {
	s.confirming.Lock()
	defer s.confirming.Unlock()
	if now := time.Now(); s.ctx.Err() == nil && (!now.Before(s.due) || s.failure == nil && s.proof.Load().expired()) {
		s.failure, s.due = s.review(), now.Add(confirmationLifetime)
		if renewAt := s.proof.Load().renewAt; s.failure != nil {
			s.due = time.Now().Add(failureLifetime)
		} else if renewAt.After(now) && renewAt.Before(s.due) {
			s.due = renewAt
		}
		if apierrors.IsUnauthorized(s.failure) {
			s.end(s.failure)
		}
	}
	if s.ctx.Err() != nil {
		return nil, context.Cause(s.ctx)
	}
	return s.Caller(), s.failure
}
