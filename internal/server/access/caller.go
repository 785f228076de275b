package access

import (
	"context"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/remora-ray/remora/internal/user/ops"
)

// Caller is who made a request.
type Caller struct {
	authenticationv1.UserInfo
	// ID stands for their ticket, token or session, and does not give it away.
	ID string
	// Client calls the API server as the caller, and reads history in this process. A ticket's holder has none.
	Client *ops.Client

	server bool
}

// Server returns a caller who has every right, for what the server reads in its own name.
func Server() *Caller { return &Caller{server: true} }

// Owner is whom a user counts for where callers share something scarce. It takes a namespace's ServiceAccounts as
// one, since a tenant can make any number.
func Owner(user string) string {
	if strings.HasPrefix(user, "system:serviceaccount:") {
		return user[:strings.LastIndex(user, ":")]
	}
	return user
}

type callerKey struct{}

// WithCaller returns the context of a request whose caller is known.
func WithCaller(ctx context.Context, caller *Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns nil for a request that has not passed the login.
func CallerOf(ctx context.Context) *Caller {
	caller, _ := ctx.Value(callerKey{}).(*Caller)
	return caller
}
